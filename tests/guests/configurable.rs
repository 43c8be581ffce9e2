//! A plugin of all four roles that does whatever its settings say.

use std::hint::black_box;

use celld_sdk::{
    Result,
    capacity::{self, CapacityPolicy},
    healing::{self, HealingPolicy},
    log,
    render::{self, Objects, RenderPolicy},
    validation::{self, Finding, ValidationPolicy},
};
use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Configurable {
    // In any role:
    /// The plugin loops this many times, or forever if the number is negative.
    spin: i64,
    allocate_mib: usize,
    /// The plugin recurses to this depth, or forever if the number is negative.
    recurse: i64,
    panic: Option<String>,
    decline: Option<String>,
    log_lines: usize,

    // As a render stage:
    /// If true, the plugin first calls the built-in as a library.
    call_builtin: bool,
    /// Each entry is the `Kind/name` of an object, a JSON pointer and a value; a null removes the field.
    set: Vec<(String, String, Value)>,
    drop: Vec<String>,
    add: Vec<Value>,
    padding_bytes: usize,
    priority_class: Option<String>,

    // As a validator:
    /// A label that objects must have.
    require_label: Option<String>,

    // As a capacity or healing policy:
    target: Option<u32>,
    /// A signal whose value is the target.
    follow_signal: Option<String>,
    state_bytes: usize,
    /// If true, the plugin asks to replace a different disk each millisecond.
    replace_every_disk: bool,
    replace_disk: Option<u32>,
    restart: Option<u32>,
    force_delete: Option<u32>,
}

impl Configurable {
    fn misbehave(&self) -> Result<()> {
        let mut iteration = 0;
        while black_box(iteration) != self.spin {
            iteration += 1;
        }
        black_box((0..self.allocate_mib).map(|_| vec![0_u8; 1 << 20]).collect::<Vec<_>>());
        black_box(descend(self.recurse));
        (0..self.log_lines).for_each(|line| log::info(&format!("line {line}\x1b[2J\nforged")));
        if let Some(message) = &self.panic {
            panic!("{message}");
        }
        self.decline.clone().map_or(Ok(()), |reason| Err(reason.into()))
    }
}

/// Two calls keep the optimiser from making a loop of it, and no local needs the stack in linear memory.
#[inline(never)]
fn descend(depth: i64) -> i64 {
    if depth == 0 { 1 } else { descend(depth - 1).wrapping_mul(descend(depth >> 63)) ^ depth }
}

impl RenderPolicy for Configurable {
    fn render(&self, input: &render::Input, objects: &mut Objects) -> Result<()> {
        self.misbehave()?;
        if self.call_builtin {
            celld_render::Builtin::default().render(input, objects)?;
        }
        if let Some(class) = &self.priority_class {
            objects.edit_pod(|pod| pod.priority_class_name = Some(class.clone()))?;
        }
        let fill = |json: &str| {
            let json = json.replace("$FLEET", input.fleet.name()).replace("$UID", input.fleet.uid());
            serde_json::from_str::<Value>(&json)
        };
        let is = |object: &Value, title: &str| {
            let (kind, name) = title.split_once('/').unwrap_or((title, "$FLEET"));
            object["kind"] == kind && object["metadata"]["name"] == name.replace("$FLEET", input.fleet.name())
        };
        let mut all = std::mem::take(objects)
            .into_json()
            .iter()
            .map(|json| serde_json::from_str(json))
            .collect::<serde_json::Result<Vec<Value>>>()?;
        all.retain(|object| !self.drop.iter().any(|title| is(object, title)));
        for (title, pointer, value) in &self.set {
            let object = all.iter_mut().find(|object| is(object, title)).ok_or(format!("there is no {title}"))?;
            put(object, pointer, fill(&value.to_string())?);
        }
        for object in &self.add {
            all.push(fill(&object.to_string())?);
        }
        let padding = " ".repeat(self.padding_bytes / all.len().max(1));
        *objects = Objects::from_json(all.iter().map(|object| object.to_string() + &padding).collect())?;
        Ok(())
    }
}

/// Sets the value at a JSON pointer, and creates any missing parent objects. In a list, `-` appends.
fn put(object: &mut Value, pointer: &str, value: Value) {
    let mut slot = object;
    for key in pointer.split('/').skip(1) {
        if key == "-" {
            let mut items = slot.as_array().cloned().unwrap_or_default();
            items.push(value);
            return *slot = items.into();
        }
        slot = match key.parse::<usize>() {
            Ok(index) => &mut slot[index],
            Err(_) => &mut slot[key.replace("~1", "/")],
        };
    }
    *slot = value;
}

impl ValidationPolicy for Configurable {
    fn validate(&self, input: &validation::Input) -> Result<Vec<Finding>> {
        self.misbehave()?;
        let object: Value = serde_json::from_str(&input.object)?;
        let missing = self.require_label.iter().filter(|label| object["metadata"]["labels"].get(label).is_none());
        let finding = |label| {
            Finding::error("metadata.labels", "test.label", &format!("the label {label} is missing"), "add it")
                .with("label", label)
        };
        Ok(missing.map(finding).collect())
    }
}

impl CapacityPolicy for Configurable {
    fn decide(&self, input: &capacity::Input) -> Result<capacity::Decision> {
        self.misbehave()?;
        if let Some(signal) = input.signals.iter().find(|signal| Some(&signal.name) == self.follow_signal.as_ref()) {
            return Ok(match &signal.reading {
                Ok(reading) => capacity::Decision::new(
                    capacity::Verdict::Target(format!("{:.0}", reading.value).parse()?),
                    "Following",
                    "",
                ),
                Err(cause) => capacity::Decision::new(capacity::Verdict::Hold, "Unknown", cause),
            });
        }
        let verdict = self.target.map_or(capacity::Verdict::Hold, capacity::Verdict::Target);
        capacity::Decision::new(verdict, "AsTold", "The settings say so")
            .remembering("test/1", &"x".repeat(self.state_bytes))
    }
}

impl HealingPolicy for Configurable {
    fn decide(&self, input: &healing::Input) -> Result<healing::Decision> {
        self.misbehave()?;
        let any = self.replace_every_disk.then_some(u32::try_from(input.now % i64::from(input.applied.max(1)))?);
        let verdict = match (self.replace_disk.or(any), self.restart, self.force_delete) {
            (Some(member), _, _) => healing::Verdict::ReplaceDisk(member),
            (_, Some(member), _) => healing::Verdict::Restart(member),
            (_, _, Some(member)) => healing::Verdict::ForceDelete(member),
            _ => healing::Verdict::Nothing,
        };
        Ok(healing::Decision::new(verdict, "AsTold", "The settings say so"))
    }
}

celld_sdk::export_render!(Configurable);
celld_sdk::export_validation!(Configurable);
celld_sdk::export_capacity!(Configurable);
celld_sdk::export_healing!(Configurable);
