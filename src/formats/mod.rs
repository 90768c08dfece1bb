//! Sessions to and from files.
