# Makes an overlay's `images` also replace the one that the operator gives its Jobs.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value
