//! The `celld-operator` program: the operator itself, and its commands.

mod arguments;
mod client;
mod decisions;
mod docker_login;
mod exit_code;
mod flags;
mod fleet;
mod job;
mod kubeconfig;
mod local_loader;
mod logging;
mod namespaces;
mod offline;
mod operate;
mod operator_flags;
mod output;
mod plugin;
mod process;
mod rollout;
mod router;
mod version;

use std::{env, ffi::OsString, path::Path, process::ExitCode};

use celld_catalog::config::Config;
use celld_compat::go_flags;
use celld_controller::MonotonicClock;
use clap::{CommandFactory, Parser};

use crate::{
    arguments::{Arguments, Command},
    exit_code::COULD_NOT_RUN,
    output::{print, print_json},
};

pub use fleet::{rebind_claims::Claims as RebindClaims, reservation_users::ReservationUsers};

const MESSAGES: &str = include_str!("../../../plugins/validation/messages.json");
const KUBECTL_FLAGS_WITH_VALUE: [&str; 8] =
    ["-n", "--namespace", "--context", "--kubeconfig", "--as", "--as-group", "-o", "--output"];

/// Runs the command that the process's arguments name. `clock` times the operator's waits before a delete.
pub fn run(clock: MonotonicClock) -> ExitCode {
    let args = match env::args_os().collect::<Vec<_>>() {
        args if args.first().is_some_and(|program| Path::new(program).ends_with("kubectl-celld")) => {
            as_kubectl_plugin(args)
        }
        args => go_flags::translate(&Arguments::command(), args),
    };
    let is_command = args.get(1).is_some_and(|arg| Arguments::command().find_subcommand(arg).is_some());
    // The operator fails with 1, as the Go operator does. For a command, 1 means that the input is invalid.
    let failure = ExitCode::from(if is_command { COULD_NOT_RUN } else { 1 });
    let arguments = match Arguments::try_parse_from(args) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { failure } else { ExitCode::SUCCESS };
        }
    };
    let result = match arguments.command {
        None if arguments.version => print(&format!("{}\n", env!("CARGO_PKG_VERSION"))).map(|()| ExitCode::SUCCESS),
        None => operate::run(arguments.operator, clock).map(|()| ExitCode::SUCCESS),
        Some(Command::Status(flags)) => fleet::status::run(&flags).map(|()| ExitCode::SUCCESS),
        Some(Command::Report(flags)) => fleet::evidence::run(&flags).map(|()| ExitCode::SUCCESS),
        Some(Command::Explain(flags)) => decisions::explain::run(&flags).map(|()| ExitCode::SUCCESS),
        Some(Command::Replay(flags)) => decisions::replay::run(&flags),
        Some(Command::Router(flags)) => router::run(flags).map(|()| ExitCode::SUCCESS),
        Some(Command::Messages) => print(MESSAGES).map(|()| ExitCode::SUCCESS),
        Some(Command::Rebind(flags)) => fleet::rebind::run(&flags),
        Some(Command::Release(flags)) => fleet::release::run(&flags),
        Some(Command::Deploy(flags)) => job::deploy::run(&flags),
        Some(Command::Check(flags)) => job::check::run(&flags),
        Some(Command::Completions { shell }) => completions(shell).map(|()| ExitCode::SUCCESS),
        Some(Command::Validate(validate)) => offline::validate::run(&validate),
        Some(Command::Render(render)) => offline::render::run(&render),
        Some(Command::Simulate(simulate)) => offline::simulate::run(&simulate),
        Some(Command::Plan(flags)) => rollout::plan::run(&flags),
        Some(Command::Rollout(rollout::RolloutCommand::Status(flags))) => rollout::status::run(&flags),
        Some(Command::Plugin(command)) => command.run(),
        Some(Command::ConfigSchema) => print_json(&Config::schema()).map(|()| ExitCode::SUCCESS),
        Some(Command::Version(flags)) => version::run(&flags).map(|()| ExitCode::SUCCESS),
        Some(Command::OidcToken(flags)) => kubeconfig::oidc::print_token(&flags).map(|()| ExitCode::SUCCESS),
        Some(Command::CompilePlugin { memory_limit }) => Ok(celld_sandbox::compile_for_parent(memory_limit)),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {}", celld_text::clean(&format!("{error:#}"), 16 << 10));
        failure
    })
}

/// Rewrites the arguments of `kubectl celld` so that the command comes first. The command defaults to `status`, so the
/// kubectl plugin never runs the operator.
fn as_kubectl_plugin(mut args: Vec<OsString>) -> Vec<OsString> {
    let is_command_word = |arg: &OsString| {
        Arguments::command().find_subcommand(arg).is_some()
            || ["help", "--help", "-h", "--version"].iter().any(|known| arg == known)
    };
    // kubectl's own flags may come before the command.
    let mut index = 1;
    while let Some(flag) =
        args.get(index).and_then(|arg| arg.to_str()).filter(|arg| arg.starts_with('-') && !is_command_word(&arg.into()))
    {
        index += if KUBECTL_FLAGS_WITH_VALUE.contains(&flag) { 2 } else { 1 };
    }
    let command = if args.get(index).is_some_and(is_command_word) { args.remove(index) } else { "status".into() };
    // A command such as `rollout status` has a second word, which must also come before the flags.
    let has_second_word = Arguments::command().find_subcommand(&command).is_some_and(clap::Command::has_subcommands);
    if has_second_word && index < args.len() {
        args[1..=index].rotate_right(1);
    }
    args.insert(1, command);
    args
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "celld-operator", &mut script);
    print(&String::from_utf8(script)?)
}
