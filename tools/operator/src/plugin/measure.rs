//! Finds out whether a component runs within its limits, and measures the limits that it needs.

use std::time::{Duration, Instant};

use anyhow::Result;
use celld_sandbox::{
    Bytes, Call, EngineLimits, Failure, Limit, Limits, LoadError, Module, Plugin, ProcessMemory, Sandbox,
};
use nix::sys::resource::{UsageWho, getrusage};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::component::MAX_COMPONENT_SIZE;
use crate::process::compiler;

/// The limits under which a component is measured. They only stop a component that would exhaust this machine.
fn generous_limits() -> Limits {
    Limits {
        module: MAX_COMPONENT_SIZE,
        memory: Bytes::mib(1024),
        fuel: 10 * Limits::default().fuel,
        compile_memory: Bytes::mib(3072),
        compile_timeout: Duration::from_mins(15),
        ..Limits::default()
    }
}

/// The result of loading a component under the limits that it would get.
pub struct LoadCheck {
    /// The compiled component, if it compiles under those limits or under higher ones.
    pub module: Option<Module>,
    /// Why the component cannot run under those limits.
    pub problem: Option<LoadError>,
    /// The configuration under which the component can run, if higher limits are the remedy.
    pub needs: Option<RequiredLimits>,
    /// The message of a trap at the start. The real settings are unknown here, and may be all that the plugin lacks.
    pub trap: Option<String>,
}

impl LoadCheck {
    fn failed(problem: LoadError) -> Self {
        Self { module: None, problem: Some(problem), needs: None, trap: None }
    }
}

/// The parts of a configuration that must differ from the defaults for one component.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RequiredLimits {
    /// The plugin's `limits`.
    pub limits: Map<String, Value>,
    /// The configuration's `sandbox.memoryBudget`.
    pub memory_budget: Option<String>,
    /// The memory limit of the operator's container.
    pub operator_memory: Option<String>,
}

/// What a component took to compile and to start.
struct Usage {
    size: usize,
    compile_memory: usize,
    compile_time: Duration,
    code_size: usize,
    memory: usize,
    fuel: u64,
}

/// Compiles and starts a component. If it exceeds a limit, this measures the component under higher limits.
pub fn check_load(bytes: &[u8], limits: Limits, engine: EngineLimits) -> Result<LoadCheck> {
    let compiled = Sandbox::new(engine, compiler()?)?.compile(bytes, &limits);
    let exceeded = match compiled.and_then(|module| Ok((start(&module, limits)?, module))) {
        Ok((calls, module)) => {
            return Ok(LoadCheck { module: Some(module), problem: None, needs: None, trap: trap(&calls) });
        }
        Err(LoadError::Limit(limit)) => limit,
        Err(problem) => return Ok(LoadCheck::failed(problem)),
    };
    eprintln!("The component exceeds a limit. Measuring what it needs, which can take a minute.");
    let sandbox = Sandbox::new(EngineLimits { memory_budget: Bytes::mib(4000), ..engine }, compiler()?)?;
    let compile_start = Instant::now();
    let compiled = sandbox.compile(bytes, &generous_limits());
    let compile_time = compile_start.elapsed();
    let (module, calls) = match compiled.and_then(|module| Ok((module.clone(), start(&module, generous_limits())?))) {
        Ok(measured) => measured,
        Err(problem) => return Ok(LoadCheck::failed(problem)),
    };
    let mut usage = Usage {
        size: bytes.len(),
        compile_memory: peak_memory_of_children()?,
        compile_time,
        code_size: module.code_size().0,
        memory: calls.iter().map(|call| call.memory.0).max().unwrap_or_default(),
        fuel: calls.iter().map(|call| call.fuel).max().unwrap_or_default(),
    };
    // The limit that was exceeded must come out higher, whatever the second compilation took.
    match exceeded {
        Limit::CompileMemory(limit) => usage.compile_memory = usage.compile_memory.max(limit.0),
        Limit::CompileTimeout(limit) => usage.compile_time = usage.compile_time.max(limit),
        _ => {}
    }
    Ok(LoadCheck {
        module: Some(module),
        problem: Some(exceeded.into()),
        needs: Some(RequiredLimits::from_usage(&usage)),
        trap: trap(&calls),
    })
}

fn trap(calls: &[Call<()>]) -> Option<String> {
    calls.iter().find_map(|call| match &call.answer.as_ref().err()?.failure {
        Failure::Trap(message) => Some(message.clone()),
        _ => None,
    })
}

/// Starts the component in each of its roles. The real settings are unknown, so a refusal of `{}` is no error.
fn start(module: &Module, limits: Limits) -> Result<Vec<Call<()>>, Limit> {
    let plugin = Plugin::new("measured", module.clone(), limits)?;
    let mut calls = Vec::new();
    for role in module.roles() {
        let call = plugin.check_settings(role, &"{}".to_owned());
        if let Err(error) = &call.answer
            && let Failure::Limit(limit) = error.failure
        {
            return Err(limit);
        }
        calls.push(call);
    }
    Ok(calls)
}

/// Returns the most resident memory that any compiler process has had.
fn peak_memory_of_children() -> Result<usize> {
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    Ok(usize::try_from(getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss())? * unit)
}

impl RequiredLimits {
    fn from_usage(usage: &Usage) -> Self {
        let defaults = Limits::default();
        // The next build of the plugin is a little larger.
        let module = round_up(usage.size + usage.size / 10, 1);
        // The limit counts memory that is allocated and never touched, which the measurement does not.
        let compile_memory = round_up(usage.compile_memory * 3 / 2, 64);
        // A call with a large fleet needs more than the call that was measured.
        let memory = round_up(usage.memory * 2, 16);
        let fuel = usage.fuel * 4;
        // The operator may get a small part of a slower processor.
        let compile_minutes = (usage.compile_time * 10).as_secs().div_ceil(60);

        let mut limits = Map::new();
        for (name, needed, default) in [
            ("module", module, defaults.module),
            ("memory", memory, defaults.memory),
            ("compileMemory", compile_memory, defaults.compile_memory),
        ] {
            if needed > default {
                limits.insert(name.to_owned(), needed.to_string().into());
            }
        }
        if fuel > defaults.fuel {
            limits.insert("fuel".to_owned(), fuel.into());
        }
        if Duration::from_mins(compile_minutes) > defaults.compile_timeout {
            limits.insert("compileTimeout".to_owned(), json!(format!("{compile_minutes}m")));
        }

        // While a new version of the plugin compiles, the old one is loaded and is being called.
        let calls = defaults.concurrency * memory.max(defaults.memory).0;
        let compilation = compile_memory.max(defaults.compile_memory).0;
        let budget = round_up(EngineLimits::BUILTIN_SHARE.0 + compilation + calls, 32);
        if budget <= EngineLimits::default().memory_budget {
            return Self { limits, memory_budget: None, operator_memory: None };
        }
        let container = round_up(ProcessMemory::limit_for(budget).0 + usage.code_size, 128);
        Self { limits, memory_budget: Some(budget.to_string()), operator_memory: Some(container.to_string()) }
    }

    /// Returns the configuration's `sandbox` section, if the default one is too small.
    pub fn sandbox(&self) -> Option<Value> {
        self.memory_budget.as_ref().map(|budget| json!({"memoryBudget": budget}))
    }

    /// Returns a YAML comment with the memory limit that the operator needs, or nothing if it needs no particular one.
    pub fn operator_memory_comment(&self) -> String {
        match &self.operator_memory {
            Some(limit) => {
                format!("# The operator needs a memory limit of {limit}: set the chart's resources.limits.memory.\n")
            }
            None => String::new(),
        }
    }
}

fn round_up(bytes: usize, mebibytes: usize) -> Bytes {
    Bytes(bytes.next_multiple_of(Bytes::mib(mebibytes).0))
}
