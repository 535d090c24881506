name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          # scripts/action.sh downloads by these names.
          - { os: ubuntu-22.04, name: linux-x86_64 }
          - { os: ubuntu-22.04-arm, name: linux-aarch64 }
          - { os: macos-latest, name: macos-aarch64 }
          - { os: windows-latest, name: windows-x86_64, suffix: .exe }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      NAME: stdiff-${{ matrix.name }}
      BINARY: stdiff${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # On Linux this builds in a container, so that the module and the command run with glibc 2.28.
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          manylinux: "2_28"
      - name: Try the wheel, and pack its command
        run: |
          python -m pip install dist/*.whl
          python -c 'import stdiff; stdiff.check("tests/fixtures/formats/zip.bin", "tests/fixtures/formats/zip.safetensors")'
          mkdir "$NAME" archives
          scripts=$(python -c 'import sysconfig; print(sysconfig.get_path("scripts"))')
          cp "$scripts/$BINARY" README.md LICENSE-* "$NAME"
          "$NAME/$BINARY" man >"$NAME/stdiff.1"
          for shell in bash zsh fish; do "$NAME/$BINARY" completions "$shell" >"$NAME/stdiff.$shell"; done
          tar -czf "archives/$NAME.tar.gz" "$NAME"
          cp dist/*.whl archives
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: archives

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
