#!/usr/bin/env bash
# Runs a Ray head on 127.0.0.1, behind a token, until Ctrl-C. Further flags go to `ray start`.
# RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1 lets other machines join; the dashboard stays on 127.0.0.1.
set -euo pipefail
cd "$(dirname "$0")/.."  # jobs start in the head's directory

export RAY_AUTH_MODE=token RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=${RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER:-0}
ray get-auth-token --generate >/dev/null
exec ray start --head --block --disable-usage-stats --dashboard-host=127.0.0.1 "$@"
