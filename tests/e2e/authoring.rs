//! Follows a plugin author's workflow with the real cargo-component, registry and cosign. These tests need Rust's two
//! WASI targets.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use celld_testbed::{Access, Cluster, Registry, installed, output, repository};
use serde_json::json;

use crate::{
    fleet::Fleet,
    installation::{Installation, wait_for_plugin},
    support::{PROGRAM, assert_has, manual, persistent, text},
};

/// All projects build into one folder, so that their dependencies compile once.
fn shared_target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("authoring")
}

/// Returns an empty folder for one test's projects. Cargo records the path of the vendored WIT, so with a new path in
/// each run it would compile the SDK again.
fn project_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("authoring-projects").join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Returns a shell with the tools that an author would have, and with nothing of the Cargo that runs this test.
fn shell(folder: &Path, script: &str) -> Command {
    let tools = ["cargo-component/bin/cargo-component", "oci/bin/cosign"].map(|tool| installed(tool).unwrap());
    let folders = tools.into_iter().chain([PROGRAM.into()]).map(|program| program.with_file_name(""));
    let inherited = env::var_os("PATH").unwrap();
    let path = env::join_paths(folders.chain([Cluster::tools_folder().unwrap()]).chain(env::split_paths(&inherited)));
    // Builds have no time limit, so they run at a low priority and leave the processor to the tests that have one.
    let script = format!("cargo() {{ nice cargo \"$@\"; }}\n{script}");
    let mut shell = Command::new("bash");
    shell.args(["-euo", "pipefail", "-c", &script]).current_dir(folder).env("PATH", path.unwrap());
    // Every crate is one that this workspace has fetched.
    shell.env_remove("CARGO_TARGET_DIR").env_remove("RUSTFLAGS").env("CARGO_NET_OFFLINE", "true");
    shell
}

/// Makes a project's `target` lead to the shared folder as soon as the project exists. Each vendored file gets the date
/// of its source in this repository, so that Cargo compiles the vendored crates again only when they have changed.
fn with_shared_target(script: &str) -> String {
    fs::create_dir_all(shared_target()).unwrap();
    format!(
        r#"cd() {{
            builtin cd "$1"
            ln -s '{target}' target
            find vendor/celld -type f ! -name inventory.json -printf '%P\n' | while read -r file; do
                touch -r '{repository}'/"$file" "vendor/celld/$file"
            done
        }}
        {script}"#,
        target = shared_target().display(),
        repository = repository().display(),
    )
}

#[test]
fn the_tutorial_uses_a_builtin_and_then_two_builds_of_a_policy_in_one_operator_process() {
    let mut installation = Installation::new();
    let registry = Registry::start(Access::Password).unwrap();
    let folder = project_folder("tutorial");
    installation.configure(&json!({}));
    installation.start("cache");
    let fleet = Fleet::running(&installation.fleets, "shop", persistent());

    let page = manual::read("docs/tutorial.md");
    // The first step restarts the members, and no later step may.
    let note_members = "```sh\nkubectl -n fleets get pods -o 'jsonpath={.items[*].metadata.uid}' >members\n```\n## 2. ";
    let page = page.replacen("## 2. ", note_members, 1);
    let script = manual::code_blocks(&page, "sh").concat();
    let mut tutorial = shell(&folder, &with_shared_target(&script));
    tutorial.env("KUBECONFIG", installation.cluster.kubeconfig()).env("KUBECACHEDIR", folder.join("kubectl"));
    tutorial
        .env("REGISTRY", &registry.host)
        .env("REGISTRY_CA", registry.ca_file())
        .env("DOCKER_CONFIG", registry.folder());
    tutorial
        .env("REGISTRY_USER", Registry::USER)
        .env("REGISTRY_PASSWORD", Registry::PASSWORD)
        .env("COSIGN_PASSWORD", "");
    let printed = output(&mut tutorial, "").unwrap();
    assert_has(
        &printed,
        &[r#""key":"example.com/pool""#, "2 passed, 0 failed", "wasi:cli/", "it has no cosign signature"],
    );

    let built = fs::read(shared_target().join("wasm32-wasip1/release/floor.wasm")).unwrap();
    wait_for_plugin(&fleet, "floor", &built);
    assert_eq!(fleet.has_members(6)["appliedReplicas"], 6);
    assert_eq!(
        fleet.uids("pods")[..3].iter().map(text).collect::<Vec<_>>().join(" "),
        fs::read_to_string(folder.join("members")).unwrap()
    );
    let mut operator = installation.operator.unwrap();
    let log = operator.log();
    assert!(operator.is_running() && log.matches("watching fleets").count() == 1);
    assert_eq!(
        log.lines().filter(|line| line.contains("\"loaded\"") && line.contains("\"floor\"")).count(),
        2,
        "{log}"
    );
}

#[test]
fn a_new_project_of_each_role_builds_both_ways_and_passes_its_tests() {
    let folder = project_folder("roles");
    for role in ["capacity", "render", "healing", "validation"] {
        let script = format!(
            "rm -rf my-policy
            celld-operator plugin new my-policy --role {role}
            cd my-policy
            cargo test
            cargo component build --release 2>&1
            celld-operator plugin test cases.yaml 2>&1
            cargo build --release --target wasm32-wasip2 2>&1
            celld-operator plugin test cases.yaml 2>&1"
        );
        let printed = output(&mut shell(&folder, &with_shared_target(&script)), "").unwrap();
        let built = ["wasip1", "wasip2"].map(|target| format!("wasm32-{target}/release/my_policy.wasm\nok"));
        assert_has(&printed, &["ok. 1 passed", &built[0], &built[1]]);
        assert!(!printed.contains("warning"), "{printed}");
    }
}
