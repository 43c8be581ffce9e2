//! What a plugin's author needs: a project to start from, and declared test cases.

pub mod cases;
pub mod project;
