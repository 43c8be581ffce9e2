COMPONENTIZE := componentize-py --wit-path vendor/celld/wit --world $role-policy

.PHONY: build test types

build:
	mkdir -p build
	$(COMPONENTIZE) componentize --python-path src component --output build/$name.wasm

test: types
	PYTHONPATH=generated python3 -m unittest discover --start-directory src

# Add the folder `generated` to your editor's or your type checker's path.
types:
	rm -rf generated
	$(COMPONENTIZE) bindings generated
