//! Cuts a module into units that are compiled apart. Definitions are assigned by name, not by position, so one edit
//! changes one unit.

mod clusters;
mod partition;
mod unit;

pub use partition::{Grain, partition};
