//! The Trench coding agent as a library: the loop, its tools and its sessions.
