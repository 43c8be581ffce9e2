//! `celld-operator plugin`: the commands that list, create, test, inspect and publish a plugin.

mod component;
mod config_map;
mod configuration;
mod export;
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
    /// Show the plugins that this program includes, and their settings
    #[command(after_help = "Example:\n  celld-operator plugin list business-hours\n\n\
        JSON: name, role, description, settings and example for each plugin.")]
    List(list::Flags),
    /// Save the plugins that this program includes as files
    #[command(after_help = "Example:\n  celld-operator plugin export plugins")]
    Export(export::Flags),
    /// Make a project in Rust, TypeScript or Python, with a working policy and its tests
    #[command(after_help = "Example:\n  celld-operator plugin new floor --role capacity --lang js")]
    New(project::NewFlags),
    /// Update a project's copy of the WIT, the SDK and the built-in plugins to this program's version
    #[command(after_help = "Example:\n  celld-operator plugin refresh floor")]
    Refresh(project::RefreshFlags),
    /// Show what a component is, and whether this operator can run it, and the limits that it needs
    #[command(after_help = "Example:\n  celld-operator plugin inspect registry.example.com/policies/floor:v1\n\n\
        Exit code: 0 it can run, 1 it cannot, 2 could not read it.\n\n\
        JSON: roles, witVersion, componentDigest, manifestDigest, size, imports, exports, runnable, problem, warning\n\
        and needs. needs is null if the limits are enough, and otherwise has limits, memoryBudget and\n\
        operatorMemory.")]
    Inspect(inspect::Flags),
    /// Run declared cases through the sandbox and the guard
    #[command(after_help = "Example:\n  celld-operator plugin test cases.yaml --plugin floor.wasm\n\n\
        Exit code: 0 all passed, 1 a case failed, 2 could not run.\n\n\
        JSON: the counts passed and failed, and the list cases, with each whole answer under actual.")]
    Test(test::Flags),
    /// Upload a component to a registry, and print its configuration
    #[command(
        after_help = "Example:\n  celld-operator plugin push floor.wasm registry.example.com/policies/floor:v1\n\n\
        JSON: reference, manifestDigest, componentDigest, size, needs and configuration."
    )]
    Push(push::Flags),
    /// Print a ConfigMap that holds a component, and on standard error its configuration
    #[command(
        after_help = "Example:\n  celld-operator plugin configmap floor.wasm --name floor-v1 | kubectl create -f -"
    )]
    Configmap(config_map::Flags),
}

impl PluginCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let done = |()| ExitCode::SUCCESS;
        match self {
            Self::List(flags) => list::run(&flags).map(done),
            Self::Export(flags) => export::run(&flags).map(done),
            Self::New(flags) => project::create(&flags).map(done),
            Self::Refresh(flags) => project::refresh(&flags).map(done),
            Self::Inspect(flags) => inspect::run(&flags),
            Self::Test(flags) => test::run(&flags),
            Self::Push(flags) => push::run(&flags).map(done),
            Self::Configmap(flags) => config_map::run(&flags).map(done),
        }
    }
}
