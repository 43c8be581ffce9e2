//! Tests against a real control plane, with the operator under its own RBAC.

#![allow(clippy::unwrap_used, clippy::needless_pass_by_value)]

#[path = "../support/mod.rs"]
mod support;

mod fleet;
mod go_operator;
mod platform;
mod preview;
mod world;

mod admission;
mod authoring;
mod campaign;
mod capacity;
mod deletion;
mod divided;
mod failures;
mod foreign;
mod governance;
mod grants;
mod guard;
mod healing;
mod inspection;
mod isolation;
mod layouts;
mod leadership;
mod local_cluster;
mod mesh;
mod node;
mod operating;
mod plugins;
mod pools;
mod preflight;
mod previews;
mod quiet;
mod records;
mod replacement;
mod restore;
mod rollout;
mod router;
mod routing;
mod rules;
mod seeding;
mod shadows;
mod signals;
mod storage;
mod swaps;
mod takeover;
mod upgrade;
mod webhook;
