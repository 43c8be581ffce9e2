//! Replays the fuzzers' seeds, and every input with which a fuzzer has ever found a fault.

use std::fs;

#[test]
fn no_kept_input_breaks_its_target() {
    for (name, target) in celld_fuzz::TARGETS {
        let inputs = fs::read_dir(celld_testbed::repository().join("tests/fuzz/corpus").join(name)).unwrap();
        let inputs: Vec<_> = inputs.map(|entry| entry.unwrap().path()).collect();
        assert!(!inputs.is_empty(), "{name} has no input");
        for input in inputs {
            assert!(std::panic::catch_unwind(|| target(&fs::read(&input).unwrap())).is_ok(), "{}", input.display());
        }
    }
}
