//! The defaults of a preview's fleet. They must stay equal to the Go operator's, or its previews would show drift.

use super::{EnvVar, Execution, Placement, PlacementMode, Previews, Scratch};
use crate::{Quantity, preview::PolicySpec};

const MEMORY_LIMIT: &str = "256Mi";
const MAX_CACHE_BYTES: i128 = 128 << 20;

impl Previews {
    /// Returns a preview's `execution`. Each value comes from the pool, or else from the [policy's
    /// defaults](PolicySpec::default_execution), or else is the least that celld runs in.
    pub fn member_execution(&self, defaults: &Execution) -> Execution {
        let own = self.execution.clone().unwrap_or_default();
        let defaults = defaults.clone();
        let or = |amount: Option<String>, least: &str| Some(amount.unwrap_or_else(|| least.to_owned()));
        Execution {
            cpu_request: or(own.cpu_request.or(defaults.cpu_request), "25m"),
            cpu_limit: own.cpu_limit.or(defaults.cpu_limit),
            memory_request: or(own.memory_request.or(defaults.memory_request), "64Mi"),
            memory_limit: or(own.memory_limit.or(defaults.memory_limit), MEMORY_LIMIT),
            max_resident_cells: own.max_resident_cells.or(Some(8)),
            idle_evict_seconds: own.idle_evict_seconds.or(Some(30)),
        }
    }

    /// Returns the prefix of the preview whose fleet has this name.
    pub fn member_prefix(&self, fleet_name: &str) -> String {
        match &self.storage.prefix {
            Some(prefix) => format!("{prefix}/{fleet_name}"),
            None => fleet_name.to_owned(),
        }
    }

    /// Returns the placement of a preview, which is absent if the pool has no zone.
    pub fn member_placement(&self) -> Placement {
        if self.zone.is_empty() {
            return Placement::default();
        }
        Placement { zones: vec![self.zone.clone()], az_count: 1, mode: PlacementMode::Relaxed }
    }

    /// Returns the temporary disk space of a preview.
    pub fn member_scratch(&self) -> Scratch {
        self.scratch.clone().unwrap_or_else(|| Scratch { request: "64Mi".to_owned(), limit: "512Mi".to_owned() })
    }

    /// Returns the variables that keep celld within a preview's size.
    pub fn member_env(&self) -> Vec<EnvVar> {
        let cache_bytes = match self.member_scratch().limit.parse::<Quantity>() {
            Ok(limit) => (limit.units() / 4).clamp(1, MAX_CACHE_BYTES),
            Err(_) => MAX_CACHE_BYTES,
        };
        let variables = [
            ("CELLD_MAX_STATELESS_ISOLATES", 1),
            ("CELLD_MAX_REQUESTS", 8),
            ("CELLD_MAX_CELL_REQUESTS", 4),
            ("CELLD_MAX_REQUEST_BODY_BYTES", 1 << 20),
            ("CELLD_LOCAL_CACHE_MAX_BYTES", cache_bytes),
        ];
        variables
            .map(|(name, value)| EnvVar { name: name.to_owned(), value: Some(value.to_string()), secret_key_ref: None })
            .into()
    }
}

impl PolicySpec {
    /// Returns the requests and limits that the policy sets for a new preview.
    pub fn default_execution(&self) -> Execution {
        let requests = self.default_requests.clone().unwrap_or_default();
        let limits = self.default_limits.clone().unwrap_or_default();
        // A default request above the usual limit would make every fleet invalid.
        let units = |amount: &str| amount.parse().ok().map(|amount: Quantity| amount.units());
        let is_large = |request: &String| units(request) > units(MEMORY_LIMIT);
        let memory_limit = limits.memory.or_else(|| requests.memory.clone().filter(is_large));
        Execution {
            cpu_request: requests.cpu,
            cpu_limit: limits.cpu,
            memory_request: requests.memory,
            memory_limit,
            ..Execution::default()
        }
    }
}
