//! Reads a file of cases, and says on which line it is wrong.

use std::{
    collections::BTreeMap,
    fs::File,
    path::{Path, PathBuf},
};

use celld_api::{CelldFleet, CelldPreview};
use celld_catalog::config::{Config, Span};
use celld_manifest::{Document, ReadError, nearest, path};
use celld_policy::record::Exchange;
use celld_sandbox::Role;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{capacity, fleet::Fleets, healing};

/// The plugin's name in the configuration of a case.
const NAME: &str = "under-test";
/// Monday, 2026-01-05T12:00:00Z, as in the SDK's test inputs.
const NOW: Timestamp = Timestamp::constant(1_767_614_400, 0);

/// A field, and what is wrong with it.
pub type Fault = (String, String);

/// Why a file of cases cannot be run.
#[derive(Debug, thiserror::Error)]
pub enum CaseError {
    /// It cannot be read.
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, ReadError),
    /// It has a fault on this line.
    #[error("{0}:{1}: {2}")]
    Invalid(PathBuf, u64, String),
}

/// A file of cases.
pub struct Suite {
    file: PathBuf,
    document: Document,
    written: WrittenSuite,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with role and cases")]
struct WrittenSuite {
    role: WrittenRole,
    #[serde(default)]
    plugin: Map<String, Value>,
    #[serde(default)]
    sandbox: Value,
    #[serde(default)]
    fleet: Value,
    cases: Vec<Written>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum WrittenRole {
    Render,
    Capacity,
    Healing,
    Validation,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
#[allow(clippy::struct_excessive_bools)]
pub(super) struct Written {
    pub name: String,
    settings: Option<Value>,
    now: Option<Timestamp>,
    fleet: Value,
    pub expect: Map<String, Value>,
    input: Option<Value>,
    preview: Option<Value>,

    members: Option<Vec<Value>>,
    pub signals: BTreeMap<String, Option<f64>>,
    pub state: Option<capacity::WrittenState>,
    pub last_action: Option<capacity::WrittenAction>,
    #[serde(rename = "for")]
    pub lasting: Option<Span>,
    pub automatic_scale_in: bool,
    pub rollout: Option<healing::WrittenCause>,
    pub pending_change: Option<healing::WrittenCause>,
    pub changes_keep_placement: bool,
    pub observed_for: Option<Span>,
    pub last_replacement: Option<Span>,
    pub missing_prerequisite: Option<String>,
    pub replace_disks_without_evidence: bool,
    without_builtin: bool,
    old_fleet: Option<Value>,
    related: Vec<Value>,
    pub user: Option<WrittenUser>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with name and groups")]
pub(super) struct WrittenUser {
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
    pub(super) loads: Vec<capacity::WrittenMember>,
    pub(super) members: Vec<healing::WrittenMember>,
    pub(super) written: Written,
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
        let written =
            celld_manifest::deserialize(document.value.clone()).map_err(|fault| locate(file, &document, fault))?;
        Ok(Self { file: file.to_owned(), document, written })
    }

    /// Whether the file says where the plugin is.
    pub fn names_a_source(&self) -> bool {
        SOURCES.iter().any(|key| self.written.plugin.contains_key(*key))
    }

    /// The cases. `component`, an absolute path, takes the place of the source that the file names.
    pub fn cases(&self, component: Option<&Path>) -> Result<Vec<Case>, CaseError> {
        let mut plugin = self.written.plugin.clone();
        if let Some(component) = component {
            plugin.retain(|key, _| !SOURCES.contains(&key.as_str()) && key != "digest");
            plugin.insert("file".to_owned(), component.to_string_lossy().into());
        }
        let mut fleets = Fleets::new(self.file.parent().unwrap_or(&self.file));
        let cases = fleets.base(&self.written.fleet).map_err(|fault| within("fleet", fault)).and_then(|()| {
            let cases = (0..self.written.cases.len()).map(|index| self.case(index, plugin.clone(), &mut fleets));
            let cases = cases.collect::<Result<Vec<_>, _>>()?;
            if cases.is_empty() { Err(("cases".to_owned(), "there is no case; add one".to_owned())) } else { Ok(cases) }
        });
        cases.map_err(|fault| locate(&self.file, &self.document, fault))
    }

    fn case(&self, index: usize, mut plugin: Map<String, Value>, fleets: &mut Fleets) -> Result<Case, Fault> {
        let (at, mut written) = (path::entry("cases", index), self.written.cases[index].clone());
        let role = match self.written.role {
            WrittenRole::Render => Role::Render,
            WrittenRole::Capacity => Role::Capacity,
            WrittenRole::Healing => Role::Healing,
            WrittenRole::Validation => Role::Validation,
        };
        let here = |key: &'static str| {
            let at = path::field(&at, key);
            move |fault| within(&at, fault)
        };
        check_keys(role, &self.document.value["cases"][index], &written.expect).map_err(|fault| within(&at, fault))?;
        if written.name.is_empty() {
            written.name = format!("case {}", index + 1);
        }
        plugin.extend(written.settings.clone().map(|settings| ("settings".to_owned(), settings)));
        let bound = match role {
            Role::Render if !written.without_builtin => json!([celld_catalog::BUILTIN, NAME]),
            Role::Render | Role::Validation => json!([NAME]),
            Role::Capacity | Role::Healing => json!(NAME),
        };
        let config = json!({"plugins": {NAME: plugin}, "bindings": [{role.to_string(): bound}], "sandbox": self.written.sandbox});
        let config = Config::from_value(config, &fleets.folder)
            .map_err(|(field, message)| (field.replacen(&format!("plugins.{NAME}"), "plugin", 1), message))?;

        let recorded: Option<Exchange> = written
            .input
            .as_ref()
            .map(|input| celld_manifest::deserialize(json!({"role": role.to_string(), "input": input})))
            .transpose()
            .map_err(here("input"))?;
        let fleet = match recorded.as_ref().filter(|_| role != Role::Validation) {
            Some(exchange) => serde_json::from_str(exchange.object())
                .map_err(|error| here("input")(("fleet".to_owned(), error.to_string())))?,
            None => fleets.make(&written.fleet).map_err(here("fleet"))?,
        };
        let members =
            written.members.clone().unwrap_or_else(|| vec![json!({}); fleet.spec.replicas.unsigned_abs() as usize]);
        if !(1..=100).contains(&members.len()) {
            return Err(here("members")((
                String::new(),
                "a fleet has from 1 to 100 members; list that many".to_owned(),
            )));
        }
        let for_role = |wanted| Value::from(if role == wanted { members.clone() } else { Vec::new() });
        Ok(Case {
            config,
            role,
            line: self.document.line(&at),
            now: written.now.unwrap_or(NOW),
            old_fleet: written.old_fleet.as_ref().map(|old| fleets.make(old)).transpose().map_err(here("oldFleet"))?,
            related: written
                .related
                .iter()
                .map(|other| fleets.make(other))
                .collect::<Result<_, _>>()
                .map_err(here("related"))?,
            preview: written
                .preview
                .as_ref()
                .map(|change| super::fleet::preview(&fleet, change))
                .transpose()
                .map_err(here("preview"))?,
            recorded,
            loads: celld_manifest::deserialize(for_role(Role::Capacity)).map_err(here("members"))?,
            members: celld_manifest::deserialize(for_role(Role::Healing)).map_err(here("members"))?,
            fleet,
            written,
        })
    }
}

const SOURCES: [&str; 4] = ["file", "oci", "configMap", "builtin"];

/// A key that is ignored, or an expectation that checks nothing, would pass for a test.
fn check_keys(role: Role, case: &Value, expect: &Map<String, Value>) -> Result<(), Fault> {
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
    let (inputs, answers) =
        ([&["name", "settings", "expect"], &inputs[..]].concat(), [answers, &["refused", "error"]].concat());
    if let Some(key) = case.as_object().into_iter().flat_map(Map::keys).find(|key| !inputs.contains(&key.as_str())) {
        return Err((
            key.clone(),
            format!("a {role} plugin is not given this; the keys here are {}", inputs.join(", ")),
        ));
    }
    let known = format!("the keys here are {}", answers.join(", "));
    match expect.keys().find(|key| !answers.contains(&key.as_str())) {
        Some(key) => {
            let remedy = nearest(key, answers.iter().copied()).map_or(known, |near| format!("did you mean {near}?"));
            Err((path::field("expect", key), format!("unknown key; {remedy}")))
        }
        None if expect.is_empty() => Err(("expect".to_owned(), format!("the case expects nothing; {known}"))),
        None => Ok(()),
    }
}

fn within(parent: &str, (field, message): Fault) -> Fault {
    let dot = if field.is_empty() || field.starts_with('[') { "" } else { "." };
    (format!("{parent}{dot}{field}"), message)
}

fn locate(file: &Path, document: &Document, (field, message): Fault) -> CaseError {
    let line = document.line(&field);
    CaseError::Invalid(file.to_owned(), line, if field.is_empty() { message } else { format!("{field}: {message}") })
}
