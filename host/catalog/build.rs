//! Compiles the built-in policies, so that no compiled component is kept in the repository.

fn main() -> anyhow::Result<()> {
    celld_guest_build::components(&[
        ("celld-render", "render"),
        ("celld-capacity", "capacity"),
        ("celld-healing", "healing"),
        ("celld-validation", "validation"),
    ])
}
