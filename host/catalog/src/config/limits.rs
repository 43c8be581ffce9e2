//! Reads limits, sizes and durations as they are written in the configuration.

use std::{
    borrow::Cow,
    num::{NonZeroU64, NonZeroUsize},
    str::FromStr,
    time::Duration,
};

use celld_api::Quantity;
use celld_sandbox::{Bytes, EngineLimits, Limits};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

/// The limits of one plugin that differ from the defaults.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct LimitsConfig {
    /// The most WebAssembly instructions that one call may run, roughly. The default is 200000000.
    fuel: Option<NonZeroU64>,
    /// The longest time that one call may take. The default is 5s.
    timeout: Option<Span>,
    /// The most memory that one instance may use, counting all of its memories and tables. The default is 16Mi, or 8Mi
    /// for a built-in plugin.
    memory: Option<Size>,
    /// The largest answer that the plugin may return. The default is 1Mi.
    output: Option<Size>,
    /// The largest state that a capacity plugin may return. The default is 64Ki.
    state: Option<Size>,
    /// The most log output that is kept from one call. Later lines are dropped. The default is 16Ki.
    log: Option<Size>,
    /// The largest size of the uncompressed component. The default is 8Mi.
    module: Option<Size>,
    /// The most calls to the plugin that may run at once. The default is 2, or 4 for a built-in plugin.
    concurrency: Option<NonZeroUsize>,
    /// The most memory that the process which compiles the component may use. The default is 128Mi.
    compile_memory: Option<Size>,
    /// The longest time that compiling the component may take. The default is 1m.
    compile_timeout: Option<Span>,
}

impl LimitsConfig {
    /// Returns these limits, with the value from `defaults` for each limit that is not set.
    pub fn over(self, defaults: Limits) -> Limits {
        let size = |size: Option<Size>, default| size.map_or(default, |size| size.0);
        let span = |span: Option<Span>, default| span.map_or(default, |span| span.0);
        Limits {
            fuel: self.fuel.map_or(defaults.fuel, NonZeroU64::get),
            timeout: span(self.timeout, defaults.timeout),
            memory: size(self.memory, defaults.memory),
            output: size(self.output, defaults.output),
            state: size(self.state, defaults.state),
            log: size(self.log, defaults.log),
            module: size(self.module, defaults.module),
            concurrency: self.concurrency.map_or(defaults.concurrency, NonZeroUsize::get),
            compile_memory: size(self.compile_memory, defaults.compile_memory),
            compile_timeout: span(self.compile_timeout, defaults.compile_timeout),
        }
    }
}

/// The limits that all plugins share, where they differ from the defaults.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct SandboxConfig {
    /// The largest stack that one call may use, from 64Ki to 4Mi. The default is 512Ki.
    stack: Option<Size>,
    /// The most memory that all running calls and compilations may use together. By default it is what the operator's
    /// memory limit leaves for plugins, or 192Mi with no limit. 32Mi of the budget is kept for the built-in plugins, and
    /// a call waits for its share.
    memory_budget: Option<Size>,
}

impl SandboxConfig {
    /// Returns the memory budget, if the configuration sets one.
    pub fn memory_budget(self) -> Option<Bytes> {
        self.memory_budget.map(|size| size.0)
    }

    /// Returns these limits, with the default for each limit that is not set.
    pub fn limits(self) -> EngineLimits {
        let defaults = EngineLimits::default();
        EngineLimits {
            stack: self.stack.map_or(defaults.stack, |size| size.0),
            memory_budget: self.memory_budget.map_or(defaults.memory_budget, |size| size.0),
        }
    }
}

/// A number of bytes, written as a plain number or as a Kubernetes quantity.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Size(pub Bytes);

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "integer"], "examples": ["64Ki", "16Mi"]})
    }
}

impl FromStr for Size {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        Value::from(text).try_into()
    }
}

impl TryFrom<Value> for Size {
    type Error = InvalidValue;

    fn try_from(value: Value) -> Result<Self, InvalidValue> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        // `16m` is a valid quantity too, but it means sixteen thousandths of a byte.
        let amount = text.parse::<Quantity>().ok().filter(|amount| amount.millis() >= 1000 && !text.ends_with('m'));
        let bytes =
            amount.and_then(|amount| u32::try_from(amount.units()).ok()).map(|bytes| Self(Bytes(bytes as usize)));
        bytes.ok_or_else(|| InvalidValue(format!("{value} is not a size under 4Gi; write it like 64Ki or 16Mi")))
    }
}

/// A positive length of time, written as Go writes it: `90s`, `10m`, `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde_with::DeserializeFromStr, JsonSchema)]
pub struct Span(#[schemars(with = "String")] pub Duration);

impl FromStr for Span {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        // With at most a century, adding the duration to the current time cannot overflow.
        const LONGEST: Duration = Duration::from_hours(100 * 366 * 24);
        let duration = text.parse::<jiff::SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok());
        let duration = duration.filter(|duration| !duration.is_zero() && *duration <= LONGEST);
        duration.map(Self).ok_or_else(|| {
            InvalidValue(format!("{text:?} is not a positive duration; write it like 90s, 10m or 1h30m"))
        })
    }
}

/// Why a size, a duration or a query is not valid. The message says how to write one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(pub(super) String);
