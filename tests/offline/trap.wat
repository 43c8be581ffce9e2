;; A render plugin whose every function traps.
(component
  (core module $code
    (memory (export "memory") 1)
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) unreachable)
    (func (export "check") (param i32 i32) (result i32) unreachable)
    (func (export "render") (param i32) (result i32) unreachable))
  (core instance $core (instantiate $code))
  (type $facts (record
    (field "namespace" string) (field "service-account" string) (field "local-test" bool) (field "claim-access-mode" string)))
  (type $input (record
    (field "settings" string) (field "fleet" string) (field "operator" $facts) (field "reservation" string)
    (field "mesh-transition" bool) (field "objects" (list string)) (field "extra" string)))
  (func $check (param "settings" string) (result (result (error string)))
    (canon lift (core func $core "check") (memory (core memory $core "memory")) (realloc (core func $core "realloc"))))
  (func $render (param "input" $input) (result (result (list string) (error string)))
    (canon lift (core func $core "render") (memory (core memory $core "memory")) (realloc (core func $core "realloc"))))
  (instance $role
    (export "operator-facts" (type $facts))
    (export "input" (type $input))
    (export "check-settings" (func $check))
    (export "render" (func $render)))
  (export "celld:policy/render@1.0.0" (instance $role)))
