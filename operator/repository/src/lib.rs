//! The stored format, and access to the object stores that hold it.
