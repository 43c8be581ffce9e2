//! Measures one call of each built-in, in a fresh instance and natively.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use celld_catalog::config::Subject;
use celld_catalog::{
    LoadTimeouts, Loader, Policies, Policy,
    config::{Config, ConfigMapSource},
    source::{Cache, ObjectError, Puller, SourceProvider},
};
use celld_registry::{Credential, Reference};
use celld_sandbox::{Bytes, Call, Compiler, Plugin, Role};
use celld_sdk::bindings::Exported;
use futures::future::BoxFuture;

use crate::{
    figures::{Times, print_figure, print_result, print_time, sample},
    inputs::{native, sandboxed},
};

const BURSTS: usize = 100;
const BURST: usize = 200;

pub fn run(operator: &Path) -> Result<()> {
    let policies = built_ins(operator)?;
    let capacity = plugin(&policies.capacity)?;
    let healing = plugin(&policies.healing)?;
    let render = plugin(&policies.baseline)?;
    let validation = plugin(&policies.validation[0])?;
    let state = capacity.capacity(&sandboxed::capacity(0, None)).answer?.state.context("there is no state")?.data;

    let input = sandboxed::capacity(15, Some(&state));
    let native_input = native::capacity(15, Some(&state));
    let decide = <Exported<celld_capacity::Builtin> as native::capacity::Guest>::decide;
    compare(Role::Capacity, capacity, || capacity.capacity(&input), &native_input, decide)?;
    let input = sandboxed::healing();
    let decide = <Exported<celld_healing::Builtin> as native::healing::Guest>::decide;
    compare(Role::Healing, healing, || healing.healing(&input), &native::healing(), decide)?;
    let input = sandboxed::validation();
    let validate = <Exported<celld_validation::Builtin> as native::validation::Guest>::validate;
    compare(Role::Validation, validation, || validation.validate(&input), &native::validation(), validate)?;
    let input = sandboxed::render();
    let natively = <Exported<celld_render::Builtin> as native::render::Guest>::render;
    compare(Role::Render, render, || render.render(&input), &native::render(), natively)?;
    crate::reconcile::run(&policies)
}

fn compare<A, I: Clone, B>(
    role: Role,
    plugin: &Plugin,
    call: impl Fn() -> Call<A>,
    input: &I,
    natively: impl Fn(I) -> Result<B, String>,
) -> Result<()> {
    let Call { answer, fuel, .. } = call();
    answer?;
    ensure!(natively(input.clone()).is_ok(), "the native {role} policy gives no answer");
    // The three calls alternate in short bursts, so that whatever slows the machine slows all three.
    let settings = "{}".to_owned();
    let [mut times, mut empty, mut native] = <[Vec<Duration>; 3]>::default();
    for _ in 0..BURSTS {
        times.extend(sample(BURST, &call));
        empty.extend(sample(BURST, || plugin.check_settings(role, &settings)));
        // A native call takes its input by value, and the copy is not its work.
        let mut inputs = vec![input.clone(); BURST];
        native.extend(sample(BURST, || inputs.pop().map(&natively)));
    }
    let [times, empty, native] = [times, empty, native].map(Times::from_iter);
    let empty = empty.median();
    let native = native.median();
    if role == Role::Render {
        print_time("render, median", times.median(), Duration::from_micros(400));
    } else {
        print_time(&format!("{role}, median"), times.median(), Duration::from_micros(100));
        print_time(&format!("{role}, p99"), times.percentile(99), Duration::from_micros(500));
    }
    print_figure(&format!("{role}, natively"), format_args!("{native:.1?}; an empty call {empty:.1?}; fuel {fuel}"));
    let ratio = times.median().saturating_sub(empty).div_duration_f64(native);
    print_result(
        &format!("{role}, less an empty call, against native"),
        format_args!("{ratio:.1} times"),
        "at most 3",
        ratio <= 3.0,
    );
    Ok(())
}

fn plugin(policy: &Policy) -> Result<&Plugin> {
    policy.loaded.as_ref().map(|loaded| &loaded.plugin).map_err(|cause| anyhow!("{cause}"))
}

/// Loads the built-ins as the operator loads them, with the operator's limits.
fn built_ins(operator: &Path) -> Result<Policies> {
    let compiler = Compiler { program: operator.to_owned(), arguments: vec!["compile-plugin".into()] };
    let loader = Loader::new(compiler, Puller::new(Cache { folder: None, size: Bytes(0) }, Arc::new(NoSources)));
    let load = loader.load(Config::default(), &Role::ALL, LoadTimeouts::NONE);
    Ok(tokio::runtime::Runtime::new()?.block_on(load)?.select(Subject::in_namespace("fleets")))
}

/// A provider with no ConfigMaps and no credentials, which the built-ins do not need.
struct NoSources;

impl SourceProvider for NoSources {
    fn config_map<'a>(&'a self, source: &'a ConfigMapSource) -> BoxFuture<'a, Result<Vec<u8>, ObjectError>> {
        Box::pin(async { Err(ObjectError::NotFound { title: source.name.clone() }) })
    }

    fn credentials<'a>(
        &'a self,
        _: &'a Reference,
        _: &'a [String],
    ) -> BoxFuture<'a, (Vec<Credential>, Option<String>)> {
        Box::pin(async { (Vec::new(), None) })
    }
}
