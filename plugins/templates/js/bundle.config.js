export default {
  // The operator provides the modules whose names start with `celld:`, so they stay out of the bundle.
  external: [/^celld:/],
  transform: { target: 'es2023' },
};
