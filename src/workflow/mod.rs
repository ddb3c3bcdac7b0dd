//! Readers for what team workflows write. Text in, values out: no I/O.
