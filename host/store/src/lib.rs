//! Run folders: the stored rows and results of scorebox.
