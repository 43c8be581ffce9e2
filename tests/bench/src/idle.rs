//! Measures the operator's memory, processor time and requests while its fleets are idle.

use std::{collections::HashSet, ops::Range, thread, time::Duration};

use anyhow::{Result, ensure};
use celld_testbed::{Operator, Request};
use serde_json::Value;

use crate::{
    environment::{self, Environment},
    figures::print_figure,
    usage::{Memory, processor_time},
};

/// This period is just short of the five minutes in which a fleet may have one write.
const PERIOD: Duration = Duration::from_secs(295);
pub const STATUS: &str = "celldfleets/status";

/// The resources that an idle operator uses.
pub struct Cost {
    pub memory: Memory,
    /// The processor time that the operator uses in one second.
    pub busy: Duration,
    /// The number of requests that were not expected. One status write for each fleet is expected.
    pub other_requests: usize,
}

/// Adds fleets of three members, and then watches the operator for a while.
pub fn measure(
    title: &str,
    environment: &Environment,
    operator: &Operator,
    indexes: Range<usize>,
    manifest: impl Fn(usize) -> Value,
) -> Result<Cost> {
    // Each simulated member listens on two ports.
    let needed = 6 * indexes.end as u64 + 1500;
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    ensure!(files >= needed, "the members need {needed} open files, and {files} are allowed; raise `ulimit -Hn`");
    let ((busy, requests), memory) = Memory::after(operator, || {
        environment::create_fleets(&environment.cluster, indexes, manifest)?;
        thread::sleep(Duration::from_secs(5));
        let first_request = environment.cluster.operator_requests()?.len();
        let before = processor_time(operator)?;
        thread::sleep(PERIOD);
        let busy = processor_time(operator)?.saturating_sub(before).div_f64(PERIOD.as_secs_f64());
        Ok((busy, requests_since(environment, first_request)?))
    })?;
    let is_status = |request: &&Request| request.is_write() && request.resource == STATUS;
    let statuses: HashSet<_> = requests.iter().filter(is_status).map(|it| (&it.namespace, &it.name)).collect();
    let other_requests = requests.len() - statuses.len();
    print_figure(title, format_args!("{memory}; {busy:.1?} of CPU a second; {} statuses written", statuses.len()));
    Ok(Cost { memory, busy, other_requests })
}

/// Returns the operator's requests, starting at an index of the audit log. Watches and the Lease are left out.
pub fn requests_since(environment: &Environment, first_request: usize) -> Result<Vec<Request>> {
    let requests = environment.cluster.operator_requests()?.split_off(first_request).into_iter();
    Ok(requests.filter(|request| request.verb != "watch" && request.resource != "leases").collect())
}
