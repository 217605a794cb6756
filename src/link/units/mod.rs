//! Cuts a module into units that are compiled apart. Definitions are assigned by name, not by position, so one edit
//! changes one unit.

mod clusters;
mod graph;
mod partition;
mod unit;

pub use graph::Graph;
pub use partition::{Grain, partition};
