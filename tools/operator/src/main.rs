//! The entry point of the released program.

fn main() -> std::process::ExitCode {
    celld_operator::run(celld_controller::system_clock)
}
