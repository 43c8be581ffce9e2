//! Tests the operator's flags, in Go's spellings.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use serde_json::json;

use crate::support::{Folder, PROGRAM, assert_has};

#[test]
fn version_and_help_exit_with_zero() {
    let folder = Folder::new();
    for flag in ["--version", "-version", "-version=true"] {
        let run = folder.run(flag);
        assert_eq!((run.code, run.out.trim()), (0, env!("CARGO_PKG_VERSION")));
    }
    for flag in ["--help", "-help", "-h"] {
        let run = folder.run(flag);
        assert_eq!(run.code, 0);
        assert_has(&run.out, &["--network-policy-enforced", "validate"]);
    }
}

#[test]
fn every_spelling_is_accepted() {
    let lines = [
        "--operator-namespace=ops --operator-service-account= --network-policy-enforced=false --member-replacement-delay=1h30m --metrics-bind-address=:8084",
        "-operator-namespace ops -network-policy-enforced -member-replacement-delay 90s -metrics-bind-address 0 -launcher-image x",
        "-local-test=1 -local-rwop=T --local-test --member-replacement-delay 1.5m --launcher-image=",
    ];
    for line in lines {
        let run = Folder::new().run(&format!("{line} --version"));
        assert_eq!(run.code, 0, "{line}: {run:?}");
    }
}

#[test]
fn a_bad_start_exits_with_one() {
    let lines = [
        ("--watch-namespace=x", "--watch-namespace"),
        ("stray", "stray"),
        ("--network-policy-enforced false", "false"),
        ("--network-policy-enforced=maybe", "write true or false"),
        ("--member-replacement-delay=59s", "at least 1m"),
        ("--member-replacement-delay=10", "write it like 90s"),
        ("--memory-limit=512m", "write it like 512Mi"),
        ("--local-rwop", "add --local-test"),
        ("--metrics-bind-address=8084", "write :port"),
        ("--health-probe-bind-address=0", "set KUBECONFIG"),
    ];
    for (line, expected) in lines {
        let run = Folder::new().run(line);
        assert_eq!((run.code, run.out.as_str()), (1, ""), "{line}");
        assert_has(&run.err, &[expected]);
    }
}

#[test]
fn a_replacement_delay_shorter_than_a_forced_detach_is_warned_of() {
    for (delay, is_warned) in [("6m59s", true), ("7m", false)] {
        let run = Folder::new().run(&format!("--member-replacement-delay={delay}"));
        assert_eq!(run.err.contains("forced detach"), is_warned, "{delay}: {run:?}");
    }
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        Folder::new().run(&format!("completions {shell}")).ends(0, &["rollout", "all-namespaces"]);
    }
}

#[test]
fn the_log_names_the_cause_of_a_failed_connection() {
    let folder = Folder::new();
    let server = format!("http://{}", celld_testbed::Proxy::closed_address().unwrap());
    let kubeconfig = json!({
        "current-context": "closed",
        "clusters": [{"name": "closed", "cluster": {"server": server}}],
        "contexts": [{"name": "closed", "context": {"cluster": "closed"}}],
    });
    let mut command = Command::new(PROGRAM);
    command
        .env_clear()
        .env("KUBECONFIG", folder.write("kubeconfig", kubeconfig.to_string()))
        .env("TMPDIR", folder.path());
    let mut operator = command.arg("--health-probe-bind-address=0").stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(operator.stderr.take().unwrap()).lines().map(Result::unwrap);
    let first_failure = lines.find(|line| line.contains("Connect"));
    operator.kill().unwrap();
    operator.wait().unwrap();
    assert_has(&first_failure.unwrap(), &["Connection refused"]);
}

#[test]
fn the_version_command_agrees_with_the_flag() {
    let folder = Folder::new();
    let version = folder.run("--version").out;
    folder.run("version").ends(0, &[&format!("celld-operator {} for linux-", version.trim()), "WIT 1.0.0"]);
    assert_eq!(folder.run("version -o json").json()["version"], version.trim());
}

#[test]
fn as_a_kubectl_plugin_it_takes_kubectls_flags_before_the_command() {
    use std::os::unix::process::CommandExt;
    for line in ["--context absent", "--as a --context absent plan", "--context absent rollout status --watch"] {
        let mut command = std::process::Command::new(crate::support::PROGRAM);
        command.arg0("kubectl-celld").env_clear().env("KUBECONFIG", "/dev/null").args(line.split(' '));
        let error = String::from_utf8(command.output().unwrap().stderr).unwrap();
        assert!(error.contains("the kubeconfig has no context absent"), "{line}: {error}");
    }
}
