//! What every stage of one link shares.

mod backend;
pub mod jobs;
mod shared;
mod timing;

pub use backend::Backend;
pub use shared::{SUSPECTS, Session, settings};
