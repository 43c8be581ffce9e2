//! The real plugins that the tables run, each compiled once.

use std::sync::{Arc, LazyLock};

use celld_catalog::{
    Catalog, LoadTimeouts, Loader,
    config::{Config, ConfigMapSource},
    source::{Cache, ObjectError, Puller, SourceProvider},
};
use celld_registry::{Credential, Reference};
use celld_sandbox::{Bytes, Compiler, EngineLimits, Role};
use futures::future::BoxFuture;

use crate::support::{Folder, PROGRAM, yaml};

pub static BUILT_INS: LazyLock<Catalog> = LazyLock::new(|| load(Config::default()));

/// Each binding matches one namespace, so selecting that namespace gives the plugins of one configuration.
pub static CUSTOM: LazyLock<Catalog> = LazyLock::new(|| {
    let folder = Folder::new();
    folder.write("placement.wasm", celld_testbed::guests::PLACEMENT);
    folder.write("configurable.wasm", celld_testbed::guests::CONFIGURABLE);
    let config = yaml(
        "plugins:
          pool-a: {file: placement.wasm, settings: {nodeSelector: {pool: a}}}
          pool-b: {file: placement.wasm, settings: {nodeSelector: {pool: b}}}
          no-change: {file: placement.wasm}
          forbidden: {file: placement.wasm, settings: {priorityClassName: system-node-critical}}
          labelled-policy: {file: configurable.wasm, settings: {set: [[NetworkPolicy, /metadata/labels/team, web]]}}
          no-budget: {file: configurable.wasm, allow: [disruptionBudget], settings: {drop: [PodDisruptionBudget]}}
          other-healing: {builtin: healing}
          other-capacity: {builtin: capacity}
          any-taint: {file: configurable.wasm, settings: {set: [[StatefulSet, /spec/template/spec/tolerations/-, {operator: Exists}]]}}
          trusted-any-taint: {file: configurable.wasm, settings: {set: [[StatefulSet, /spec/template/spec/tolerations/-, {operator: Exists}]]}, allow: [workload]}
          dead-node: {file: configurable.wasm, settings: {set: [[StatefulSet, /spec/template/spec/tolerations/-, {key: node.kubernetes.io/unreachable}]]}}
          team-label: {file: configurable.wasm, settings: {requireLabel: team}}
bindings:
        - {match: {namespaces: [pool-a]}, render: [builtin, pool-a]}
        - {match: {namespaces: [pool-b]}, render: [builtin, pool-b]}
        - {match: {namespaces: [no-change]}, render: [builtin, no-change]}
        - {match: {namespaces: [forbidden]}, render: [builtin, forbidden]}
        - {match: {namespaces: [labelled-policy]}, render: [builtin, labelled-policy]}
        - {match: {namespaces: [no-budget]}, render: [builtin, pool-a, no-budget]}
        - {match: {namespaces: [any-taint]}, render: [builtin, any-taint]}
        - {match: {namespaces: [trusted-any-taint]}, render: [builtin, trusted-any-taint]}
        - {match: {namespaces: [dead-node]}, render: [builtin, dead-node]}
        - {match: {labels: {tier: gold}}, render: [builtin, pool-a]}
        - {match: {namespaces: [fleets]}, validation: [team-label]}
        - {match: {namespaces: [other-capacity]}, capacity: other-capacity}
        - {match: {namespaces: [other-healing]}, healing: other-healing}",
    );
    load(Config::from_value(config, folder.path()).unwrap())
});

pub fn load(config: Config) -> Catalog {
    let compiler = Compiler { program: PROGRAM.into(), arguments: vec!["compile-plugin".into()] };
    let loader = Loader::new(compiler, Puller::new(Cache { folder: None, size: Bytes(0) }, Arc::new(NoCluster)));
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(EngineLimits::THREAD_STACK.0)
        .build()
        .unwrap();
    let catalog = runtime.block_on(loader.load(config, &Role::ALL, LoadTimeouts::NONE)).unwrap();
    assert_eq!(catalog.failures().count(), 0);
    catalog
}

struct NoCluster;

impl SourceProvider for NoCluster {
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
