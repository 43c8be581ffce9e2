//! `celld-operator plugin`: the commands that list, create, test, inspect and publish a plugin.

mod component;
mod config_map;
mod configuration;
mod inspect;
mod list;
mod measure;
mod project;
mod push;
mod registry;
mod test;
mod upload;

use std::process::ExitCode;

use clap::Subcommand;

#[derive(Subcommand)]
pub enum PluginCommand {
    /// Show the plugins that ship in this program, and their settings
    List(list::Flags),
    /// Make a project in Rust, TypeScript or Python, with a working policy and its tests
    New(project::NewFlags),
    /// Bring a project's copy of the WIT, the SDK and the built-ins up to this program's
    Refresh(project::RefreshFlags),
    /// Show what a component is, and whether this operator can run it, and the limits that it needs
    #[command(after_help = "Exit code: 0 it can run, 1 it cannot, 2 could not read it.")]
    Inspect(inspect::Flags),
    /// Run declared cases through the sandbox and the guard
    #[command(after_help = "Exit code: 0 all passed, 1 a case failed, 2 could not run.")]
    Test(test::Flags),
    /// Upload a component to a registry, and print its configuration
    Push(push::Flags),
    /// Print a ConfigMap that holds a component, and on standard error its configuration
    Configmap(config_map::Flags),
}

impl PluginCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let done = |()| ExitCode::SUCCESS;
        match self {
            Self::List(flags) => list::run(&flags).map(done),
            Self::New(flags) => project::create(&flags).map(done),
            Self::Refresh(flags) => project::refresh(&flags).map(done),
            Self::Inspect(flags) => inspect::run(&flags),
            Self::Test(flags) => test::run(&flags),
            Self::Push(flags) => push::run(&flags).map(done),
            Self::Configmap(flags) => config_map::run(&flags).map(done),
        }
    }
}
