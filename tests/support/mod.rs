//! Helpers that the offline tests and the end-to-end tests share.

#![allow(dead_code)]

pub mod guard_cases;
pub mod manual;
pub mod projects;

use std::{
    env, fs,
    io::Write,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use celld_sdk::testing::merge;
use serde_json::{Value, json};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_celld-operator");

/// The build of the operator whose clock `Cluster::advance_time` advances.
pub const PROGRAM_WITH_TEST_CLOCK: &str = env!("CARGO_BIN_EXE_celld-operator-test-clock");

/// The environment variable that names the folder in which that build keeps compiled guests.
pub const COMPILED_CODE: &str = "CELLD_TEST_COMPILED_CODE";

pub fn image(digit: char) -> String {
    format!("registry.example.com/celld@sha256:{}", digit.to_string().repeat(64))
}

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// Returns the objects that the chart renders with these values.
pub fn rendered(values: Value) -> Vec<Value> {
    let manifests = celld_testbed::chart::render(&values, &[]).unwrap();
    celld_manifest::read(manifests.as_bytes()).unwrap().into_iter().map(|document| document.value).collect()
}

/// Returns `base` with a JSON merge patch applied.
pub fn merged(mut base: Value, patch: Value) -> Value {
    merge(&mut base, patch);
    base
}

/// Returns a valid Deployment fleet of three members, with `spec` merged in. The bucket is named after the fleet.
pub fn fleet(namespace: &str, name: &str, spec: Value) -> Value {
    let base = json!({
        "profile": "Bucket",
        "runtimeImage": image('a'),
        "serviceAccountName": "celld",
        "storage": {"bucket": format!("{namespace}-{name}"), "region": "us-east-1"},
        "placement": {"zones": celld_testbed::ZONES, "azCount": 3},
    });
    json!({
        "apiVersion": "celld.eric.dev/v1alpha1",
        "kind": "CelldFleet",
        "metadata": {"name": name, "namespace": namespace},
        "spec": merged(base, spec),
    })
}

pub fn ordered() -> Value {
    json!({"bucketWorkload": "Ordered"})
}

pub fn persistent() -> Value {
    json!({"profile": "PersistentFleet", "storage": {"storageClassName": celld_testbed::STORAGE_CLASS}})
}

/// A temporary folder in which the program is run.
pub struct Folder(tempfile::TempDir);

/// The exit code and the output of one run of the program.
#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let file = self.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, content).unwrap();
        file
    }

    /// Writes `config.yaml`, beside the configurable guest as `configurable.wasm`.
    pub fn configure(&self, config: &Value) -> PathBuf {
        self.write("configurable.wasm", celld_testbed::guests::CONFIGURABLE);
        self.write("config.yaml", config.to_string())
    }

    /// Runs the program with the arguments in `line`, which is split at whitespace.
    pub fn run(&self, line: &str) -> Run {
        self.pipe(line, "")
    }

    /// Runs the program with `input` on its standard input.
    pub fn pipe(&self, line: &str, input: &str) -> Run {
        self.run_with(&[], line, input)
    }

    /// Runs the program with `input` on its standard input. The program inherits no environment variables.
    pub fn run_with(&self, variables: &[(&str, &str)], line: &str, input: &str) -> Run {
        // A guest takes seconds to compile, and dozens of runs load the same one.
        let compiled_code = env::var_os(COMPILED_CODE);
        let mut command = Command::new(if compiled_code.is_some() { PROGRAM_WITH_TEST_CLOCK } else { PROGRAM });
        command.arg0(PROGRAM).env_clear().envs(compiled_code.map(|folder| (COMPILED_CODE, folder)));
        // No run may find a real cluster.
        command.env("KUBECONFIG", self.path().join("no-kubeconfig")).envs(variables.iter().copied());
        command.args(line.split_whitespace()).current_dir(self.path());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Run {
    /// Checks the exit code, and that these words were printed on either stream.
    #[track_caller]
    pub fn ends(self, code: i32, words: &[&str]) -> Self {
        assert_eq!(self.code, code, "{self:?}");
        assert_has(&format!("{}{}", self.out, self.err), words);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Returns the items of a JSON array, or no items for any other value.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the text of a JSON string, or an empty string for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
