//! A local cluster for tests and the demo.
//!
//! etcd, kube-apiserver, kube-controller-manager and kube-scheduler are real. The nodes, their volumes and celld
//! itself are simulated in this process, on loopback addresses.

pub mod chart;
pub mod control;
pub mod guests;

mod api;
mod api_proxy;
mod audit;
mod capture;
mod certificates;
mod clock;
mod cluster;
mod control_plane;
mod extensions;
mod nodes;
mod operator;
mod pool;
mod processes;
mod prometheus;
mod real_node;
mod registry;
mod s3_server;
mod store;
mod tools;
mod wait;
mod webhook;

pub use api::{Api, ApiError};
pub use api_proxy::{ApiProxy, Call, CallFault, Hook, Interceptor, WatchFault};
pub use audit::{OPERATOR, Request};
pub use capture::FLEET_NAMESPACE;
pub use cluster::{Cluster, OPERATOR_NAMESPACE, POLICIES, STORAGE_CLASS};
pub use nodes::{
    Bucket, Load, Nodes, PendingWrite, PodFault, Variables, ZONES,
    commands::{deploy, diagnose},
    serve_as_celld, store_client, volume_of,
};
pub use operator::Operator;
pub use pool::PooledCluster;
pub use prometheus::Prometheus;
pub use real_node::NodeKind;
pub use registry::{Access, Fault, Proxy, ReceivedRequest, Registry};
pub use s3_server::S3Server;
pub use tools::{installed, output, repository};
pub use wait::wait_for;
