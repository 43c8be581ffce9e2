//! Compiles outside components in a child process, where running out of memory or time harms nothing.

use std::{
    env,
    ffi::OsString,
    io::{self, Read, Write},
    path::PathBuf,
    process::{Command, ExitCode, Stdio},
    sync::mpsc,
    thread,
};

use rustix::process::{Resource, Rlimit, setrlimit};
use wasmtime::{OptLevel, RegallocAlgorithm};

use crate::{Limit, Limits, LoadError, engine};

/// The child's exit code for a component that does not validate.
const INVALID: u8 = 3;
/// A component up to this size, as a Rust guest is, takes two threads for a moment. A larger one takes one, which
/// leaves the other cores to the operator. Neither number follows the machine, so the memory used does not.
const SMALL_BYTES: usize = 1 << 20;
/// Wasmtime's thread pool reads this.
const THREADS: &str = "RAYON_NUM_THREADS";

/// A command that calls [`compile_for_parent`] with the number that is appended to its arguments.
#[derive(Clone, Debug)]
pub struct Compiler {
    /// The program, which must be built from the same source as the caller.
    pub program: PathBuf,
    /// Its first arguments.
    pub arguments: Vec<OsString>,
}

impl Compiler {
    pub(crate) fn run(&self, component: &[u8], limits: &Limits) -> Result<Vec<u8>, LoadError> {
        match (component.len() <= SMALL_BYTES).then(|| self.run_on("2", component, limits)) {
            // One thread needs less memory, and may start where a second cannot.
            None | Some(Err(LoadError::Compiler(_) | LoadError::Limit(Limit::CompileMemory(_)))) => {
                self.run_on("1", component, limits)
            }
            Some(result) => result,
        }
    }

    fn run_on(&self, threads: &str, component: &[u8], limits: &Limits) -> Result<Vec<u8>, LoadError> {
        let broken = |error: io::Error| LoadError::Compiler(format!("{}: {error}", self.program.display()));
        let mut child = Command::new(&self.program)
            .args(&self.arguments)
            .arg(limits.compile_memory.0.to_string())
            .env_remove("RUST_BACKTRACE")
            .env(THREADS, threads)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(broken)?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (done, finished) = mpsc::channel();
        let output = thread::scope(|scope| {
            // A child that dies early closes the pipe; its exit status then says why.
            scope.spawn(|| stdin.map(|mut pipe| pipe.write_all(component)));
            let errors = scope.spawn(|| drain(stderr));
            scope.spawn(|| done.send(drain(stdout)));
            let code = finished.recv_timeout(limits.compile_timeout).inspect_err(|_| drop(child.kill()));
            code.map(|code| (code, errors.join().unwrap_or_default()))
        });
        let status = child.wait().map_err(broken)?;
        let (code, errors) = output.map_err(|_| Limit::CompileTimeout(limits.compile_timeout))?;
        let errors = celld_text::clean(&String::from_utf8_lossy(&errors), celld_text::MESSAGE_BYTES);
        let is_out_of_memory =
            ["memory allocation", "out of memory", "allocate memory"].iter().any(|sign| errors.contains(sign));
        match status.code() {
            Some(0) => Ok(code),
            _ if is_out_of_memory => Err(Limit::CompileMemory(limits.compile_memory).into()),
            Some(exit) if exit == INVALID.into() => Err(LoadError::Invalid(errors)),
            _ => Err(LoadError::Compiler(format!("{status}: {errors}"))),
        }
    }
}

fn drain(pipe: Option<impl Read>) -> Vec<u8> {
    let mut bytes = Vec::new();
    // A read fails only when the child is gone, which its exit status reports.
    let _ = pipe.map(|mut pipe| pipe.read_to_end(&mut bytes));
    bytes
}

/// The child's side: reads a component from standard input, and writes machine code to standard output.
pub fn compile_for_parent(memory_limit: u64) -> ExitCode {
    let compile = || -> wasmtime::Result<ExitCode> {
        let limit = |amount| Rlimit { current: Some(amount), maximum: Some(amount) };
        setrlimit(Resource::Core, limit(0)).map_err(io::Error::from)?;
        setrlimit(Resource::Data, limit(memory_limit)).map_err(io::Error::from)?;
        let mut component = Vec::new();
        io::stdin().read_to_end(&mut component)?;
        let mut config = engine::config();
        config.parallel_compilation(env::var_os(THREADS).is_some_and(|threads| threads != "1"));
        if cfg!(debug_assertions) {
            // A debug build compiles hundreds of plugins in a test run, and calls each a few times.
            config.cranelift_opt_level(OptLevel::None).cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
        }
        let engine = wasmtime::Engine::new(&config)?;
        match engine.precompile_component(&component) {
            Ok(code) => io::stdout().write_all(&code).and_then(|()| io::stdout().flush())?,
            Err(error) => {
                eprintln!("{error:#}");
                return Ok(INVALID.into());
            }
        }
        Ok(ExitCode::SUCCESS)
    };
    compile().unwrap_or_else(|error| {
        eprintln!("{error:#}");
        ExitCode::FAILURE
    })
}
