//! Runs a plugin's test cases, each an input with an expected answer, through the real sandbox and guard.

mod capacity;
mod file;
mod fleet;
mod healing;
mod inputs;
mod matching;
mod recorded;

use std::collections::BTreeMap;

use celld_api::CelldFleet;
use celld_catalog::{Catalog, Policies, config::Subject};
use celld_model::{Options, PolicyError};
use celld_policy::{Finding, Request, record::Recorder};
use celld_previews::plan::{RelatedObjects, validation_request};
use celld_sandbox::{
    Role,
    validation::{Operation, User},
};
use serde::Serialize;
use serde_json::{Value, json};

pub use self::{
    file::{Case, CaseError, Suite},
    recorded::from_record,
};

/// The result of one case.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// The case's name.
    pub name: String,
    /// The line of the file on which the case starts.
    pub line: u64,
    /// True if the answer is what the case expects.
    pub passed: bool,
    /// A message for each difference between the answer and what the case expects.
    pub differences: Vec<String>,
    /// The answer, in the form that `expect` is compared with.
    pub actual: Value,
}

impl Case {
    /// Calls the plugin in a catalog that was loaded from [`Case::config`]. This blocks.
    pub fn run(&self, catalog: &Catalog) -> Outcome {
        let policies = catalog.select(Subject::in_namespace(self.fleet.namespace()));
        let answer = match self.role {
            _ if let Some(exchange) = &self.recorded => recorded::run(self, exchange, &policies),
            Role::Capacity => capacity::run(self, &policies.capacity),
            Role::Healing => healing::run(self, &policies.healing),
            Role::Render => render(&self.fleet, &policies),
            Role::Validation => self.validate(&policies),
        };
        let actual = answer.unwrap_or_else(|error| match &error {
            PolicyError::Refused { violation, .. } => {
                json!({"refused": violation.rule.to_string(), "error": error.to_string()})
            }
            _ => json!({"error": error.to_string()}),
        });
        let differences = matching::differences(&self.spec.expect, &actual);
        Outcome { name: self.spec.name.clone(), line: self.line, passed: differences.is_empty(), differences, actual }
    }

    fn validate(&self, policies: &Policies) -> Result<Value, PolicyError> {
        let operation = if self.old_fleet.is_some() { Operation::Update } else { Operation::Create };
        let request = match &self.preview {
            Some(preview) => {
                let related = RelatedObjects { parent: Some(self.fleet.clone().into()), ..RelatedObjects::default() };
                validation_request(self.now, Operation::Create, preview, None, &related, false)
            }
            None => Request::for_fleet(self.now, operation, &self.fleet, self.old_fleet.as_ref(), &self.related),
        };
        let user = self.spec.user.clone().map(|user| User { name: user.name, groups: user.groups });
        let request = Request { user, ..request };
        // Skip the built-in, which comes first, because only the findings of the plugin under test count.
        let (findings, errors) = celld_policy::validate(&policies.validation[1..], &request, &mut Recorder::disabled());
        let valid = findings.iter().all(|finding| !finding.is_error);
        let describe = |Finding { is_error, field, key, params, message, remedy, .. }| {
            let severity = if is_error { "error" } else { "warning" };
            let params = BTreeMap::from_iter(params);
            json!({"severity": severity, "field": field, "key": key, "params": params, "message": message, "remedy": remedy})
        };
        let findings: Vec<_> = findings.into_iter().map(describe).collect();
        match errors.into_iter().next() {
            Some(error) => Err(error),
            None => Ok(json!({"valid": valid, "findings": findings})),
        }
    }
}

fn render(fleet: &CelldFleet, policies: &Policies) -> Result<Value, PolicyError> {
    let rendered = celld_policy::render_new(policies, fleet, &Options::default())?;
    let objects: Value = rendered.objects.into_iter().map(|(part, object)| (part.key(), object)).collect();
    let answer = json!({"pod": objects["workload"]["spec"]["template"], "objects": objects});
    match rendered.routing_error {
        Some(error) => Err(error),
        None => Ok(answer),
    }
}
