//! The files that a new project starts with, in each language.

use celld_sandbox::Role;

/// The lock file of a new Rust project, so that it starts with the versions that were tested. Cargo drops unused entries.
pub const LOCK_FILE: &str = include_str!("../../../../Cargo.lock");

/// A Python component holds a whole interpreter, so its cases need higher limits than the defaults.
const PYTHON_LIMITS: &str = "\
sandbox: {memoryBudget: 640Mi}
plugin:
  limits: {module: 32Mi, memory: 32Mi, compileMemory: 512Mi, compileTimeout: 10m}
";

macro_rules! template {
    ($($part:expr),+) => {
        include_str!(concat!("../../../../plugins/templates/", $($part),+))
    };
}

/// Expands to the template whose path has the role's name between these two parts.
macro_rules! template_of_role {
    ($role:expr, $before:literal, $after:literal) => {
        match $role {
            Role::Render => template!($before, "render", $after),
            Role::Capacity => template!($before, "capacity", $after),
            Role::Healing => template!($before, "healing", $after),
            Role::Validation => template!($before, "validation", $after),
        }
    };
}

/// A language in which a project can be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Rust, with the SDK.
    Rust,
    /// TypeScript, built with jco.
    TypeScript,
    /// Python, built with componentize-py.
    Python,
}

impl Language {
    /// The languages in which `plugin new` can make a project.
    pub const ALL: [Self; 3] = [Self::Rust, Self::TypeScript, Self::Python];

    /// Returns the name of the file that lists a project's dependencies.
    pub fn manifest(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::TypeScript => "package.json",
            Self::Python => "requirements.txt",
        }
    }

    /// Returns the path of the policy's source in a project.
    pub fn policy_file(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::TypeScript => "src/policy.ts",
            Self::Python => "src/policy.py",
        }
    }

    /// Returns the command that builds a project's component.
    pub fn build_command(self) -> &'static str {
        match self {
            Self::Rust => "cargo component build --release",
            Self::TypeScript => "npm run build",
            Self::Python => "make",
        }
    }
}

/// Returns the path and the text of each file of a new project, apart from the vendored ones.
pub fn files(name: &str, role: Role, language: Language) -> Vec<(&'static str, String)> {
    let cases = template_of_role!(role, "cases/", ".yaml");
    let python_cases = cases.replacen("plugin:\n", PYTHON_LIMITS, 1);
    let files = match language {
        Language::Rust => vec![
            (language.manifest(), template!("rust/manifest.toml")),
            (language.policy_file(), template_of_role!(role, "rust/", ".rs")),
            ("Cargo.lock", LOCK_FILE),
            ("README.md", template!("rust/README.md")),
            (".gitignore", "/target\n"),
            ("cases.yaml", rust_cases(role).unwrap_or(cases)),
        ],
        Language::TypeScript => vec![
            (language.manifest(), template!("js/package.json")),
            (language.policy_file(), template_of_role!(role, "js/", ".ts")),
            ("src/policy.test.ts", template_of_role!(role, "js/", ".test.ts")),
            ("src/component.ts", template!("js/component.ts")),
            ("tsconfig.json", template!("js/tsconfig.json")),
            ("README.md", template!("js/README.md")),
            (".gitignore", "/build\n/generated\n/node_modules\n"),
            ("cases.yaml", cases),
        ],
        Language::Python => vec![
            (language.manifest(), template!("python/requirements.txt")),
            (language.policy_file(), template_of_role!(role, "python/", ".py")),
            ("src/test_policy.py", template_of_role!(role, "python/test_", ".py")),
            ("src/component.py", template!("python/component.py")),
            ("Makefile", template!("python/Makefile")),
            ("README.md", template!("python/README.md")),
            (".gitignore", "/.venv\n/build\n/generated\n__pycache__\n"),
            ("cases.yaml", &python_cases),
        ],
    };
    files.into_iter().map(|(path, template)| (path, fill(template, name, role))).collect()
}

/// Returns the cases of a Rust template that calls the built-in policy, which no other language can do.
fn rust_cases(role: Role) -> Option<&'static str> {
    match role {
        Role::Capacity => Some(template!("rust/capacity.yaml")),
        Role::Healing => Some(template!("rust/healing.yaml")),
        Role::Render | Role::Validation => None,
    }
}

fn fill(template: &str, name: &str, role: Role) -> String {
    // The last of these is the type that the function returns in Python.
    let (class, function, answer) = match role {
        Role::Render => ("Render", "render", "list[str]"),
        Role::Capacity => ("Capacity", "decide", "contract.Decision"),
        Role::Healing => ("Healing", "decide", "contract.Decision"),
        Role::Validation => ("Validation", "validate", "list[contract.Finding]"),
    };
    template
        .replace("$name", name)
        .replace("$crate", &name.replace('-', "_"))
        .replace("$role", &role.to_string())
        .replace("$Role", class)
        .replace("$function", function)
        .replace("$answer", answer)
}
