//! Reads a file of cases, and reports the line of any error in it. The doc comments of the file's keys are written for
//! users, because `docs/reference/cases.md` is generated from them.

use std::{
    collections::BTreeMap,
    fs::File,
    path::{Path, PathBuf},
};

use celld_api::{CelldFleet, CelldPreview};
use celld_catalog::config::{Config, Span};
use celld_manifest::{Ambiguity, Cause, Document, FieldError, ReadError, nearest, path};
use celld_policy::record::Exchange;
use celld_sandbox::Role;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    fleet::FleetBuilder,
    inputs::{ActionSpec, CapacityMember, ChangeCause, HealingMember, StateSpec},
};

/// The plugin's name in the configuration of a case.
const NAME: &str = "under-test";
/// The default time of a case: Monday, 2026-01-05T12:00:00Z, as in the SDK's test inputs.
const NOW: Timestamp = Timestamp::constant(1_767_614_400, 0);

/// Why a file of cases cannot be run.
#[derive(Debug, thiserror::Error)]
pub enum CaseError {
    /// The file cannot be read.
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, ReadError),
    /// The file has an error. The fields are the file's path, the line and the message.
    #[error("{0}:{1}: {2}")]
    Invalid(PathBuf, u64, String),
}

/// A file of cases.
pub struct Suite {
    file: PathBuf,
    document: Document,
    spec: SuiteSpec,
}

/// A file of test cases has these keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with role and cases")]
struct SuiteSpec {
    /// The role that is tested: `render`, `capacity`, `healing` or `validation`.
    role: RoleName,
    /// The plugin, written as an entry under `plugins` in the configuration. With no source here and no `--plugin`,
    /// the latest build of the surrounding project is tested. In Rust, only a release build counts.
    #[serde(default)]
    plugin: Map<String, Value>,
    /// The same as `sandbox` in the configuration.
    #[serde(default)]
    sandbox: Value,
    /// A merge patch for the fleet of every case, or the path of a manifest. The fleet starts as `fleets/shop`, a
    /// PersistentFleet of three members in the mode `Automatic`.
    #[serde(default)]
    fleet: Value,
    /// The list of cases.
    cases: Vec<CaseSpec>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum RoleName {
    Render,
    Capacity,
    Healing,
    Validation,
}

/// Each case has these keys. A key that does not apply to the role is an error.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
#[allow(clippy::struct_excessive_bools)]
pub(super) struct CaseSpec {
    /// The name of the case, for the report.
    pub name: String,
    /// The settings to use in place of the plugin's.
    settings: Option<Value>,
    /// The time of the call. The default is Monday, `2026-01-05T12:00:00Z`. A render plugin is given no time.
    now: Option<Timestamp>,
    /// A merge patch that applies after the file's own `fleet`, or the path of a manifest that replaces that fleet.
    fleet: Value,
    /// What the answer must be.
    pub expect: Map<String, Value>,
    /// The whole input of a call, as a decision record has it. The case may then have only `name`, `settings`,
    /// `automaticScaleIn` and `expect` besides. A render plugin's answer is then only parsed, and the guard's
    /// other rules are not checked.
    input: Option<Value>,
    /// For validation, a merge patch for the preview `feature` of the fleet. The creation of that preview is then
    /// checked in place of the fleet.
    preview: Option<Value>,

    /// For capacity and healing, one entry for each member.
    members: Option<Vec<Value>>,
    /// For capacity, the value of each signal by name. Null means that the value is unknown.
    pub signals: BTreeMap<String, Option<f64>>,
    /// For capacity, the `format` and the `data` of the state from an earlier call.
    pub state: Option<StateSpec>,
    /// For capacity, the last change of count, with the keys `ago`, `before`, `after` and `manual`.
    pub last_action: Option<ActionSpec>,
    /// For capacity, how long the load has lasted. The plugin is called at each interval until `now`, up to 5,760
    /// times. Its state carries over, and no change of count is applied.
    #[serde(rename = "for")]
    pub duration: Option<Span>,
    /// For capacity, true if removals are applied. The default is false.
    pub automatic_scale_in: bool,
    /// For healing, who began an unfinished change of the Pod template: `owner` for an edit of the spec, or `platform`
    /// for a plugin or the operator.
    pub rollout: Option<ChangeCause>,
    /// For healing, who made a change that waits to be applied: `owner` or `platform`.
    pub pending_change: Option<ChangeCause>,
    /// For healing, true if `rollout` and `pendingChange` leave the Pods' placement and volumes alone.
    pub changes_keep_placement: bool,
    /// For healing, how long the operator has itself seen the members in this state. The default is long enough for any
    /// repair.
    pub observed_for: Option<Span>,
    /// For healing, how long ago another disk of the fleet was replaced.
    pub last_replacement: Option<Span>,
    /// For healing, why no new claim or Pod can be created, such as `the StorageClass fast does not exist`.
    pub missing_prerequisite: Option<String>,
    /// For healing, the binding's key of the same name. The default is false.
    pub replace_disks_without_evidence: bool,
    /// For render, true if the plugin runs alone. By default it edits the output of the built-in plugin.
    without_builtin: bool,
    /// For validation, the earlier version of the fleet, written like `fleet`.
    old_fleet: Option<Value>,
    /// For validation, a list of other fleets, each written like `fleet`.
    related: Vec<Value>,
    /// For validation, the `name` and the `groups` of the user who makes the request.
    pub user: Option<UserSpec>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with name and groups")]
pub(super) struct UserSpec {
    pub name: String,
    #[serde(default)]
    pub groups: Vec<String>,
}

/// One case, checked and ready to run.
pub struct Case {
    /// A configuration that binds the plugin, with this case's settings, to every fleet.
    pub config: Config,
    /// The role that is tested.
    pub role: Role,
    pub(super) line: u64,
    pub(super) now: Timestamp,
    pub(super) fleet: CelldFleet,
    pub(super) old_fleet: Option<CelldFleet>,
    pub(super) related: Vec<CelldFleet>,
    pub(super) preview: Option<CelldPreview>,
    pub(super) recorded: Option<Exchange>,
    pub(super) capacity_members: Vec<CapacityMember>,
    pub(super) healing_members: Vec<HealingMember>,
    pub(super) spec: CaseSpec,
}

impl Suite {
    /// Reads a YAML or JSON file.
    pub fn read(file: &Path) -> Result<Self, CaseError> {
        let invalid = |line, message: &str| CaseError::Invalid(file.to_owned(), line, message.to_owned());
        let documents = File::open(file).map_err(ReadError::from).and_then(celld_manifest::read);
        let documents = documents.map_err(|error| match error {
            ReadError::Malformed { line, .. } => invalid(line, &error.to_string()),
            error => CaseError::Read(file.to_owned(), error),
        })?;
        let document = match documents.as_slice() {
            [document] => document.clone(),
            [] => return Err(invalid(1, "the file is empty; write a role and a list of cases")),
            [_, second, ..] => {
                return Err(invalid(second.line(""), "a second document starts here; put it in a file of its own"));
            }
        };
        for Ambiguity { line, cause, .. } in document.ambiguities() {
            // kubectl never reads this file, so keys such as `on`, and merges, are not ambiguous here.
            if !matches!(cause, Cause::Key { .. } | Cause::MergeAfterKey) {
                return Err(invalid(line, &format!("{cause}; {}", cause.remedy())));
            }
        }
        let spec = celld_manifest::deserialize(document.value.clone())
            .map_err(|error| error_with_line(file, &document, &error))?;
        Ok(Self { file: file.to_owned(), document, spec })
    }

    /// Returns true if the file says where the plugin's component is.
    pub fn names_a_source(&self) -> bool {
        SOURCES.iter().any(|key| self.spec.plugin.contains_key(*key))
    }

    /// Checks and returns the cases. `component` is an absolute path that overrides the source in the file.
    pub fn cases(&self, component: Option<&Path>) -> Result<Vec<Case>, CaseError> {
        let mut plugin = self.spec.plugin.clone();
        if let Some(component) = component {
            plugin.retain(|key, _| !SOURCES.contains(&key.as_str()) && key != "digest");
            plugin.insert("file".to_owned(), component.to_string_lossy().into());
        }
        let mut fleets = FleetBuilder::new(self.file.parent().unwrap_or(&self.file));
        let cases = fleets.set_base(&self.spec.fleet).map_err(|error| error.within("fleet")).and_then(|()| {
            let cases = (0..self.spec.cases.len()).map(|index| self.case(index, plugin.clone(), &mut fleets));
            let cases = cases.collect::<Result<Vec<_>, _>>()?;
            if cases.is_empty() { Err(FieldError::new("cases", "there is no case; add one")) } else { Ok(cases) }
        });
        cases.map_err(|error| error_with_line(&self.file, &self.document, &error))
    }

    fn case(
        &self,
        index: usize,
        mut plugin: Map<String, Value>,
        fleets: &mut FleetBuilder,
    ) -> Result<Case, FieldError> {
        let at = path::entry("cases", index);
        let mut spec = self.spec.cases[index].clone();
        let role = match self.spec.role {
            RoleName::Render => Role::Render,
            RoleName::Capacity => Role::Capacity,
            RoleName::Healing => Role::Healing,
            RoleName::Validation => Role::Validation,
        };
        let in_field = |key: &'static str| {
            let at = path::field(&at, key);
            move |error: FieldError| error.within(&at)
        };
        check_keys(role, &self.document.value["cases"][index], &spec.expect).map_err(|error| error.within(&at))?;
        if spec.name.is_empty() {
            spec.name = format!("case {}", index + 1);
        }
        plugin.extend(spec.settings.clone().map(|settings| ("settings".to_owned(), settings)));
        let bound = match role {
            Role::Render if !spec.without_builtin => json!([celld_catalog::BUILTIN, NAME]),
            Role::Render | Role::Validation => json!([NAME]),
            Role::Capacity | Role::Healing => json!(NAME),
        };
        let config =
            json!({"plugins": {NAME: plugin}, "bindings": [{role.to_string(): bound}], "sandbox": self.spec.sandbox});
        let config = Config::from_value(config, &fleets.folder).map_err(|error| {
            FieldError::new(error.field.replacen(&format!("plugins.{NAME}"), "plugin", 1), error.message)
        })?;

        let recorded: Option<Exchange> = spec
            .input
            .as_ref()
            .map(|input| celld_manifest::deserialize(json!({"role": role.to_string(), "input": input})))
            .transpose()
            .map_err(in_field("input"))?;
        let fleet = match &recorded {
            Some(exchange) if role != Role::Validation => serde_json::from_str(exchange.object())
                .map_err(|error| in_field("input")(FieldError::new("fleet", error.to_string())))?,
            _ => fleets.build(&spec.fleet).map_err(in_field("fleet"))?,
        };
        let members =
            spec.members.clone().unwrap_or_else(|| vec![json!({}); fleet.spec.replicas.unsigned_abs() as usize]);
        if !(1..=100).contains(&members.len()) {
            return Err(in_field("members")(FieldError::new("", "a fleet has from 1 to 100 members; list that many")));
        }
        let for_role = |wanted| Value::from(if role == wanted { members.clone() } else { Vec::new() });
        Ok(Case {
            config,
            role,
            line: self.document.line(&at),
            now: spec.now.unwrap_or(NOW),
            old_fleet: spec
                .old_fleet
                .as_ref()
                .map(|old| fleets.build(old))
                .transpose()
                .map_err(in_field("oldFleet"))?,
            related: spec
                .related
                .iter()
                .map(|other| fleets.build(other))
                .collect::<Result<_, _>>()
                .map_err(in_field("related"))?,
            preview: spec
                .preview
                .as_ref()
                .map(|change| super::fleet::preview(&fleet, change))
                .transpose()
                .map_err(in_field("preview"))?,
            recorded,
            capacity_members: celld_manifest::deserialize(for_role(Role::Capacity)).map_err(in_field("members"))?,
            healing_members: celld_manifest::deserialize(for_role(Role::Healing)).map_err(in_field("members"))?,
            fleet,
            spec,
        })
    }
}

const SOURCES: [&str; 4] = ["file", "oci", "configMap", "builtin"];

/// Refuses keys that do not apply to the role, and an empty `expect`. Such a case would succeed without testing what
/// its author meant it to test.
fn check_keys(role: Role, case: &Value, expect: &Map<String, Value>) -> Result<(), FieldError> {
    let (inputs, answers): (&[&str], &[&str]) = match role {
        Role::Render => (&["withoutBuiltin"], &["pod", "objects"]),
        Role::Capacity => (
            &["now", "members", "signals", "state", "lastAction", "for", "automaticScaleIn"],
            &["verdict", "count", "replicas", "reason", "message", "state"],
        ),
        Role::Healing => (
            &[
                "now",
                "members",
                "rollout",
                "pendingChange",
                "changesKeepPlacement",
                "observedFor",
                "lastReplacement",
                "missingPrerequisite",
                "replaceDisksWithoutEvidence",
            ],
            &["verdict", "member", "until", "reason", "message"],
        ),
        Role::Validation => (&["now", "oldFleet", "related", "user", "preview"], &["valid", "findings"]),
    };
    let inputs =
        if case.get("input").is_some() { vec!["input", "automaticScaleIn"] } else { [&["fleet"], inputs].concat() };
    let inputs = [&["name", "settings", "expect"], &inputs[..]].concat();
    let answers = [answers, &["refused", "error"]].concat();
    if let Some(key) = case.as_object().into_iter().flat_map(Map::keys).find(|key| !inputs.contains(&key.as_str())) {
        return Err(FieldError::new(
            key.clone(),
            format!("a {role} plugin is not given this; the keys here are {}", inputs.join(", ")),
        ));
    }
    let known = format!("the keys here are {}", answers.join(", "));
    match expect.keys().find(|key| !answers.contains(&key.as_str())) {
        Some(key) => {
            let remedy = nearest(key, answers.iter().copied()).map_or(known, |near| format!("did you mean {near}?"));
            Err(FieldError::new(path::field("expect", key), format!("unknown key; {remedy}")))
        }
        None if expect.is_empty() => Err(FieldError::new("expect", format!("the case expects nothing; {known}"))),
        None => Ok(()),
    }
}

fn error_with_line(file: &Path, document: &Document, error: &FieldError) -> CaseError {
    CaseError::Invalid(file.to_owned(), document.line(&error.field), error.to_string())
}
