//! Creates plugin projects and runs their test cases, for the authors of plugins.

pub mod cases;
pub mod project;
