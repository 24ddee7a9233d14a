//! Reads dataset files and trace formats into scorebox rows.
