name: Set up gpuroot
description: Installs gpuroot, and the GPU toolchain that gpuroot.lock pins.

inputs:
  working-directory:
    description: The folder that holds gpuroot.toml and gpuroot.lock.
    default: .

outputs:
  prefix:
    description: The folder that holds the sysroots.
    value: ${{ steps.install.outputs.prefix }}

runs:
  using: composite
  steps:
    - id: keys
      name: Work out the caches' keys
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        if [[ ! -f gpuroot.lock ]]; then
          echo "::error::There is no gpuroot.lock. Run 'gpuroot lock' and commit the result."
          exit 1
        fi
        digest() { sha256sum | cut -c1-32; }
        lock=$(digest < gpuroot.lock)
        cd "$GITHUB_ACTION_PATH"
        program=$(find Cargo.toml Cargo.lock build.rs src recipes sysroots -type f -print0 |
          LC_ALL=C sort -z | xargs -0 sha256sum /etc/os-release | digest)
        echo "program=$RUNNER_ARCH-$program" >> "$GITHUB_OUTPUT"
        echo "lock=$lock" >> "$GITHUB_OUTPUT"
        echo "GPUROOT_HOME=$RUNNER_TEMP/gpuroot-home" >> "$GITHUB_ENV"
        echo "$RUNNER_TEMP/gpuroot/bin" >> "$GITHUB_PATH"

    - id: program
      name: Restore gpuroot
      uses: actions/cache@v6
      with:
        path: ${{ runner.temp }}/gpuroot
        key: gpuroot-program-${{ steps.keys.outputs.program }}

    - name: Build gpuroot
      if: steps.program.outputs.cache-hit != 'true'
      shell: bash
      run: |
        rustup toolchain install 1.100 --profile minimal --no-self-update
        cargo +1.100 install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/gpuroot"

    - name: Restore the toolchain
      uses: actions/cache@v6
      with:
        path: |
          ${{ runner.temp }}/gpuroot-home/toolchains
          ${{ runner.temp }}/gpuroot-home/prefixes
        key: gpuroot-toolchain-${{ steps.keys.outputs.lock }}-${{ steps.keys.outputs.program }}

    - id: install
      name: Install the toolchain
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        gpuroot install --locked
        prefix=$(gpuroot prefix)
        echo "prefix=$prefix" >> "$GITHUB_OUTPUT"
