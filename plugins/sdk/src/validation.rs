//! The validation role, in which a plugin finds the faults of a resource.

use std::fmt::Display;

use celld_api::{CelldFleet, CelldPreview};
use k8s_openapi::Resource;
use serde::{Deserialize, de::DeserializeOwned};

pub use self::wit::{Finding, Operation, Severity, User};
use crate::{
    Result, Timestamp,
    bindings::{Exported, validation::exports::celld::policy::validation as wit},
    call::{parse, parse_extra, with_policy},
    time,
};

/// A validation policy finds the faults of a resource.
pub trait ValidationPolicy: DeserializeOwned {
    /// Checks the settings once, when the plugin is loaded.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Returns every fault of the object.
    fn validate(&self, input: &Input) -> Result<Vec<Finding>>;
}

/// Holds the object to check, and the facts that go with it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// Holds the operator's current time.
    pub now: Timestamp,
    /// Says why the object is being checked.
    pub operation: Operation,
    /// Identifies the user who made the request. It is set only during admission.
    pub user: Option<User>,
    /// Names the object's kind.
    pub kind: String,
    /// Holds the object as JSON.
    pub object: String,
    /// Holds the object's earlier version as JSON, for an update.
    pub old_object: Option<String>,
    /// Holds related objects as JSON, such as a preview's parent fleet.
    pub related: Vec<String>,
    /// Holds a JSON object with further facts, which `wit/validation.wit` lists.
    pub extra: String,
}

impl Input {
    /// Returns the object, if it is a fleet.
    pub fn fleet(&self) -> Result<Option<CelldFleet>> {
        self.object()
    }

    /// Returns the object's earlier version, if a fleet is being updated.
    pub fn old_fleet(&self) -> Result<Option<CelldFleet>> {
        self.old_object()
    }

    /// Returns the object, if it is a preview.
    pub fn preview(&self) -> Result<Option<CelldPreview>> {
        self.object()
    }

    /// Returns the object, if it is of the kind `K`.
    pub fn object<K: Resource + DeserializeOwned>(&self) -> Result<Option<K>> {
        self.of_kind(Some(&self.object))
    }

    /// Returns the object's earlier version, if an object of the kind `K` is being updated.
    pub fn old_object<K: Resource + DeserializeOwned>(&self) -> Result<Option<K>> {
        self.of_kind(self.old_object.as_ref())
    }

    /// Returns `now` as a time.
    pub fn time(&self) -> jiff::Timestamp {
        time::from_millis(self.now)
    }

    /// Parses the further facts, which `wit/validation.wit` lists, as a `T`.
    pub fn read_extra<T: DeserializeOwned>(&self) -> Result<T> {
        parse_extra(&self.extra)
    }

    /// Returns what [`Input::read_extra`] returns.
    pub fn extra<T: DeserializeOwned>(&self) -> Result<T> {
        self.read_extra()
    }

    /// Returns the related objects of the kind `K`.
    pub fn related<K: Resource + DeserializeOwned>(&self) -> Result<Vec<K>> {
        #[derive(Deserialize)]
        struct Header {
            kind: String,
        }
        let mut objects = Vec::new();
        for json in &self.related {
            if parse::<Header>("a related object", json)?.kind == K::KIND {
                objects.push(parse(K::KIND, json)?);
            }
        }
        Ok(objects)
    }

    fn of_kind<K: Resource + DeserializeOwned>(&self, json: Option<&String>) -> Result<Option<K>> {
        if self.kind != K::KIND {
            return Ok(None);
        }
        json.map(|json| parse(K::KIND, json)).transpose()
    }
}

impl Finding {
    /// Creates a finding for which the object is refused.
    pub fn error(field: &str, key: &str, message: &str, remedy: &str) -> Self {
        Self {
            severity: Severity::Error,
            field: field.to_owned(),
            key: key.to_owned(),
            params: Vec::new(),
            message: message.to_owned(),
            remedy: remedy.to_owned(),
        }
    }

    /// Creates a finding that is shown to the user, and does not refuse the object.
    pub fn warning(field: &str, key: &str, message: &str, remedy: &str) -> Self {
        Self { severity: Severity::Warning, ..Self::error(field, key, message, remedy) }
    }

    /// Adds a value that a translation of the message would need.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.params.push((name.to_owned(), value.to_string()));
        self
    }
}

/// Exports a [`ValidationPolicy`] from the component.
#[macro_export]
macro_rules! export_validation {
    ($policy:ty) => {
        $crate::export_world!(validation, export_validation_world, $policy);
    };
}

impl<P: ValidationPolicy> wit::Guest for Exported<P> {
    fn check_settings(settings: String) -> std::result::Result<(), String> {
        with_policy(&settings, |policy: P| policy.check())
    }

    fn validate(input: wit::Input) -> std::result::Result<Vec<Finding>, String> {
        let wit::Input { settings, now, operation, kind, object, old_object, user, related, extra } = input;
        with_policy(&settings, |policy: P| {
            policy.validate(&Input { now, operation, user, kind, object, old_object, related, extra })
        })
    }
}
