//! The same toolchain on every machine: installing what a project asks for, its lock file, and bundles.
