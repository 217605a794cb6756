//! From an optimised module to an image: units, the back ends, ptxas, the precompiled runtime and the last stages.

pub mod amdgpu;
pub mod nvcc;
pub mod nvptx;
pub mod piece;
mod units;
