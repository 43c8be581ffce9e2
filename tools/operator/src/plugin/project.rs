//! `plugin new` and `plugin refresh`.

use std::path::PathBuf;

use celld_kit::project::{self, Language};
use celld_sandbox::Role;
use clap::{
    Args, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};

use crate::output::print;

#[derive(Args)]
pub struct NewFlags {
    /// The folder to make; its last part names the plugin
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// The decision that the plugin makes
    #[arg(long, value_parser = PossibleValuesParser::new(["capacity", "render", "healing", "validation"]).try_map(role))]
    role: Role,
    /// The language of the policy
    #[arg(long, default_value = "rust")]
    lang: LanguageFlag,
}

#[derive(Clone, Copy, ValueEnum)]
enum LanguageFlag {
    /// Rust, which can also call the built-in policies
    Rust,
    /// TypeScript, built with jco
    #[value(aliases = ["javascript", "ts", "typescript"])]
    Js,
    /// Python, built with componentize-py
    #[value(alias = "py")]
    Python,
}

#[derive(Args)]
pub struct RefreshFlags {
    /// The project
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Overwrite vendored files that have been edited
    #[arg(long)]
    force: bool,
}

pub fn role(name: impl AsRef<str>) -> Result<Role, &'static str> {
    Role::ALL.into_iter().find(|role| role.to_string() == name.as_ref()).ok_or("there is no such role")
}

pub fn create(NewFlags { folder, role, lang }: &NewFlags) -> anyhow::Result<()> {
    let (language, test_commands): (_, &[&str]) = match lang {
        LanguageFlag::Rust => (Language::Rust, &["cargo test"]),
        LanguageFlag::Js => (Language::TypeScript, &["npm install", "npm test"]),
        LanguageFlag::Python => (
            Language::Python,
            &["python3 -m venv .venv && . .venv/bin/activate && pip install -r requirements.txt", "make test"],
        ),
    };
    let name = project::create(folder, *role, language)?;
    let commands = [test_commands, &[language.build_command(), "celld-operator plugin test cases.yaml"]].concat();
    print(&format!(
        "Made the {role} plugin {name} in {}. Its policy is in {}. In that folder:\n\n    {}\n",
        folder.display(),
        language.policy_file(),
        commands.join("\n    ")
    ))
}

pub fn refresh(flags: &RefreshFlags) -> anyhow::Result<()> {
    print(&match project::refresh(&flags.folder, flags.force)? {
        0 => format!("{} is up to date.\n", project::VENDOR),
        count => format!("Files changed in {}: {count}. Build the plugin again.\n", project::VENDOR),
    })
}
