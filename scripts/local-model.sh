#!/usr/bin/env bash
# Sets up a small real model and serves it on loopback until interrupted.
set -euo pipefail

usage() {
	cat <<'END'
Usage: scripts/local-model.sh chat|embed|rerank [--port N] [--context TOKENS] [--setup-only]

  chat    port 8081  SmolLM2-1.7B-Instruct, served by Ollama under the name smollm2
  embed   port 8082  all-MiniLM-L6-v2, served by llama.cpp
  rerank  port 8083  ms-marco-MiniLM-L6-v2

Each answers under http://127.0.0.1:PORT/v1. --context sets the chat model's window (8192).
Needs curl and python3, and micromamba unless ollama or llama-server is installed.
Downloads go to ${XDG_CACHE_HOME:-~/.cache}/compose/local-model. The first chat
downloads 3.4 GB and needs 12 GB of disk while it converts them.
END
}

say() { echo "local-model: $*" >&2; }
die() { say "$*"; exit 2; }

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/local-model
cache=${XDG_CACHE_HOME:-$HOME/.cache}/compose/local-model
hub=${HF_ENDPOINT:-https://huggingface.co}

# fetch REPO FILE... downloads the files that the cache lacks.
fetch() {
	local repo=$1 file
	shift
	for file; do
		[[ -f $cache/$repo/$file ]] && continue
		say "downloading $repo/$file"
		curl --fail --silent --show-error --location --create-dirs \
			--output "$cache/$repo/$file.part" "$hub/$repo/resolve/main/$file" || return
		mv "$cache/$repo/$file.part" "$cache/$repo/$file"
	done
}

fetch_weights() {
	fetch "$1" config.json tokenizer.json tokenizer_config.json model.safetensors ||
		die "cannot download $1"
}

install_python_packages() {
	cmp -s "$here/requirements.txt" "$cache/venv/requirements.txt" && return
	say "installing Python packages into $cache/venv"
	python3 -m venv "$cache/venv"
	"$cache/venv/bin/pip" install --quiet --disable-pip-version-check -r "$here/requirements.txt" >&2
	cp "$here/requirements.txt" "$cache/venv/"
}

# convert REPO leaves the model at $cache/REPO/model.gguf.
convert() {
	[[ -f $cache/$1/model.gguf ]] && return
	fetch_weights "$1"
	install_python_packages
	"$cache/venv/bin/python" -B "$here/convert.py" "$cache/$1" "$cache/$1/model.gguf.part"
	mv "$cache/$1/model.gguf.part" "$cache/$1/model.gguf"
}

find_llama() {
	llama=$(command -v llama-server) && return
	llama=$cache/llama/bin/llama-server
	[[ -x $llama ]] && return
	command -v micromamba >/dev/null || die "install llama.cpp (llama-server) or micromamba first"
	say "installing llama.cpp into $cache/llama"
	micromamba create --yes --quiet --prefix "$cache/llama" --channel conda-forge 'llama.cpp=*=cpu*' >&2
}

find_ollama() {
	ollama=$(command -v ollama) && return
	ollama=$cache/ollama/bin/ollama
	[[ -x $ollama ]] && return
	command -v micromamba >/dev/null || die "install Ollama or micromamba first"
	say "installing Ollama into $cache/ollama"
	micromamba create --yes --quiet --prefix "$cache/ollama" --channel conda-forge 'ollama=0.24.*=cpu*' >&2
}

# import_into_ollama REPO quantises the model once, and gives it the Modelfile's template.
# Ollama does both only through a running server, which this starts and stops.
import_into_ollama() (
	local repo=$1 pid
	cmp -s "$here/Modelfile" "$ollama_home/Modelfile" && return
	[[ -f $ollama_home/quantised ]] || convert "$repo"

	mkdir -p "$ollama_home"
	"${ollama_command[@]}" serve >"$ollama_home/setup.log" 2>&1 &
	pid=$!
	trap 'kill $pid 2>/dev/null && wait $pid || true' EXIT
	# Its own log shows that it has the port. Another server could answer a request.
	until grep -q 'Listening on' "$ollama_home/setup.log"; do
		kill -0 $pid 2>/dev/null || die "Ollama did not start: $(tail -n 1 "$ollama_home/setup.log")"
		sleep 0.2
	done

	if [[ ! -f $ollama_home/quantised ]]; then
		say "quantising $repo, which takes a few minutes"
		echo "FROM ./model.gguf" >"$cache/$repo/Modelfile"
		"${ollama_command[@]}" create smollm2-weights --quantize q4_K_M --file "$cache/$repo/Modelfile" >&2
		touch "$ollama_home/quantised"
		rm "$cache/$repo/model.gguf" "$cache/$repo/model.safetensors"
	fi
	"${ollama_command[@]}" create smollm2 --file "$here/Modelfile" >&2
	cp "$here/Modelfile" "$ollama_home/"
)

mode=${1:-}
case $mode in
chat) port=8081 ;;
embed) port=8082 ;;
rerank) port=8083 ;;
-h | --help) usage; exit ;;
*) usage >&2; exit 2 ;;
esac
shift
context=8192
serve=true
while (($#)); do
	case $1 in
	--port | --context)
		[[ ${2:-} =~ ^[0-9]+$ ]] || die "$1 needs a number"
		if [[ $1 == --port ]]; then port=$2; else context=$2; fi
		shift
		;;
	--setup-only) serve=false ;;
	*) die "unknown argument $1; see --help" ;;
	esac
	shift
done

case $mode in
chat)
	find_ollama
	model=HuggingFaceTB/SmolLM2-1.7B-Instruct
	# A home of its own keeps this server away from the user's models and keys.
	ollama_home=$cache/ollama-home
	ollama_command=(env HOME="$ollama_home" OLLAMA_MODELS="$ollama_home/models" OLLAMA_HOST="127.0.0.1:$port"
		OLLAMA_NO_CLOUD=1 OLLAMA_CONTEXT_LENGTH="$context" OLLAMA_KEEP_ALIVE=-1 "$ollama")
	import_into_ollama $model
	server=("${ollama_command[@]}" serve)
	;;
embed)
	find_llama
	model=sentence-transformers/all-MiniLM-L6-v2
	convert $model
	server=("$llama" --model "$cache/$model/model.gguf" --alias "$model" --host 127.0.0.1 --port "$port"
		--embeddings --ctx-size 512 --batch-size 512 --ubatch-size 512 --parallel 1)
	;;
rerank)
	model=cross-encoder/ms-marco-MiniLM-L6-v2
	fetch_weights $model
	install_python_packages
	server=("$cache/venv/bin/python" -B "$here/rerank.py" "$cache/$model" --port "$port")
	;;
esac

$serve || exit 0
say "serving $model at http://127.0.0.1:$port/v1"
exec "${server[@]}"
