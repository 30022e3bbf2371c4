//! Confined shell commands, background jobs and output shaping.
