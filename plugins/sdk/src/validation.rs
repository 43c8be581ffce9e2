//! The validation role: from a resource to its faults.

use std::fmt::Display;

use celld_api::{CelldFleet, CelldPreview};
use k8s_openapi::Resource;
use serde::{Deserialize, de::DeserializeOwned};

pub use self::wit::{Finding, Operation, Severity, User};
use crate::{
    Result, Timestamp,
    bindings::{Exported, validation::exports::celld::policy::validation as wit},
    call::{parse, with_policy},
};

/// A set of rules for resources.
pub trait ValidationPolicy: DeserializeOwned {
    /// Checks the settings once, when the plugin is loaded.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Returns every fault of the object.
    fn validate(&self, input: &Input) -> Result<Vec<Finding>>;
}

/// What is checked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// The operator's clock.
    pub now: Timestamp,
    /// Why the object is being checked.
    pub operation: Operation,
    /// Who asked; none outside admission.
    pub user: Option<User>,
    /// The object's kind.
    pub kind: String,
    /// The object as JSON.
    pub object: String,
    /// Its earlier version as JSON, for an update.
    pub old_object: Option<String>,
    /// Objects that bear on it, as JSON.
    pub related: Vec<String>,
    /// A JSON object with further facts, which `wit/validation.wit` lists.
    pub extra: String,
}

impl Input {
    /// The object, if it is a fleet.
    pub fn fleet(&self) -> Result<Option<CelldFleet>> {
        self.object()
    }

    /// The earlier version, if a fleet is being updated.
    pub fn old_fleet(&self) -> Result<Option<CelldFleet>> {
        self.old_object()
    }

    /// The object, if it is a preview.
    pub fn preview(&self) -> Result<Option<CelldPreview>> {
        self.object()
    }

    /// The object, if it is of this kind.
    pub fn object<K: Resource + DeserializeOwned>(&self) -> Result<Option<K>> {
        self.of_kind(Some(&self.object))
    }

    /// Its earlier version, if it is of this kind and is being updated.
    pub fn old_object<K: Resource + DeserializeOwned>(&self) -> Result<Option<K>> {
        self.of_kind(self.old_object.as_ref())
    }

    /// The further facts, as this type.
    pub fn extra<T: DeserializeOwned>(&self) -> Result<T> {
        parse("the further facts", &self.extra)
    }

    /// The related objects of one kind.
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
        json.filter(|_| self.kind == K::KIND).map(|json| parse(K::KIND, json)).transpose()
    }
}

impl Finding {
    /// A fault for which the object is refused.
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

    /// A fault that is only shown.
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
