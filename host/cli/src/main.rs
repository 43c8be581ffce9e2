//! The `celld-operator` program: the operator itself, and the commands that need no cluster.

mod arguments;
mod go_flags;
mod logging;
mod offline;
mod operate;

use std::{env, io::Write, process::ExitCode};

use celld_sandbox::Compiler;
use clap::{CommandFactory, Parser};

use crate::arguments::{Arguments, Command};

/// The exit code of a command that could not do its work.
const COULD_NOT_RUN: u8 = 2;

fn main() -> ExitCode {
    let words = go_flags::translate(&Arguments::command(), env::args_os().collect());
    let is_command = words.get(1).is_some_and(|word| Arguments::command().find_subcommand(word).is_some());
    // The operator fails with 1, as the Go operator does. For a command, 1 means that the input is invalid.
    let failure = ExitCode::from(if is_command { COULD_NOT_RUN } else { 1 });
    let arguments = match Arguments::try_parse_from(words) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { failure } else { ExitCode::SUCCESS };
        }
    };
    let result = match arguments.command {
        None if arguments.version => print(&format!("{}\n", env!("CARGO_PKG_VERSION"))).map(|()| ExitCode::SUCCESS),
        None => operate::run(arguments.operator).map(|()| ExitCode::SUCCESS),
        Some(Command::Validate(validate)) => offline::validate::run(&validate),
        Some(Command::Render(render)) => offline::render::run(&render),
        Some(Command::Simulate(simulate)) => offline::simulate::run(&simulate),
        Some(Command::CompilePlugin { memory_limit }) => Ok(celld_sandbox::compile_for_parent(memory_limit)),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {}", celld_sandbox::text::clean(&format!("{error:#}"), 4096));
        failure
    })
}

/// This same program, as the child process that compiles outside plugins.
fn compiler() -> anyhow::Result<Compiler> {
    Ok(Compiler { program: env::current_exe()?, arguments: vec!["compile-plugin".into()] })
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
