name: shaders
on: [push, pull_request]

env:
  GCOPS: gcops # what pip installs: a name, or the path or URL of a wheel

jobs:
  validate:
    runs-on: ubuntu-latest
    container: debian:bookworm # whose lavapipe and validation layer gcops is tested with
    steps:
      - uses: actions/checkout@v4
      - name: Install lavapipe, the validation layer, the shader tools and gcops
        run: |
          apt-get update
          apt-get install -y python3-venv mesa-vulkan-drivers vulkan-validationlayers \
            glslang-tools spirv-tools
          python3 -m venv .venv
          .venv/bin/pip install "$GCOPS" pytest
      - run: .venv/bin/gcops check shaders --limits minimum --github
      - run: .venv/bin/pytest
