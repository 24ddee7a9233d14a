//! The MLflow REST client of scorebox.
