//! A project's files: byte-exact edits, search and undo.
