//! What a link tells about itself: the reports that are asked for, and why a symbol is undefined.

pub mod dependencies;
mod map;
mod reasons;
pub mod reports;
pub mod reproduce;
pub mod suggest;
pub mod undefined;
