//! Tests against a real control plane, with the operator under its own RBAC.

#![allow(clippy::unwrap_used, clippy::needless_pass_by_value)]

#[path = "../support/mod.rs"]
mod support;

mod clusters;
mod deploy;
mod fleet;
mod go_operator;
mod installation;
mod preview;

mod admission;
mod authoring;
mod bindings;
mod campaign;
mod capacity;
mod deletion;
mod failures;
mod foreign_objects;
mod grants;
mod guard;
mod healing;
mod idle;
mod inspection;
mod isolation;
mod javascript;
mod known_fields;
mod kubeconfig;
mod layouts;
mod leadership;
mod local_cluster;
mod maintenance;
mod mesh;
mod moving;
mod multiple_installs;
mod node;
mod overload;
mod plugins;
mod pools;
mod preflight;
mod preview_policy;
mod previews;
mod publishing;
mod records;
mod replacement;
mod restore;
mod rollout;
mod rollout_status;
mod router;
mod routing;
mod rules;
mod seeding;
mod shadows;
mod signals;
mod startup;
mod storage;
mod stores;
mod swaps;
mod takeover;
mod takeover_chart;
mod unready;
mod upgrade;
mod user_roles;
mod webhook;
