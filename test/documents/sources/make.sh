#!/bin/sh
# Makes the fixtures that have a source here. It needs LibreOffice and Pillow; the tests do not.
set -eu
cd "$(dirname "$0")"
profile=$(mktemp -d)
trap 'rm -rf "$profile"' EXIT

office() {
  soffice "-env:UserInstallation=file://$profile" --headless --convert-to "$1" --outdir ../fixtures "$2"
}

office docx contract.fodt
office pdf contract.fodt
office xlsx prices.fods
office pptx pitch.fodp
office odt contract.fodt
office ods prices.fods
office odp pitch.fodp
office pdf tight.fods
office doc contract.fodt
office xls prices.fods
office ppt pitch.fodp
python3 images.py
