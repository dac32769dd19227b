#!/usr/bin/env bash
# Sets up a small real model and serves it on loopback until interrupted.
set -euo pipefail

usage() {
	cat <<'END'
Usage: scripts/local-model.sh chat|embed|rerank [--port N] [--context TOKENS] [--setup-only]

  chat    port 8081  Qwen3-0.6B, or SmolLM2-135M-Instruct where that cannot be downloaded
  embed   port 8082  all-MiniLM-L6-v2
  rerank  port 8083  ms-marco-MiniLM-L6-v2

Each answers under http://127.0.0.1:PORT/v1, and /health says when it is ready.
--context sets the chat model's window (8192). Needs curl, python3, and llama-server
or micromamba. Downloads go to ${XDG_CACHE_HOME:-~/.cache}/compose/local-model.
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
	find_llama
	model=Qwen/Qwen3-0.6B-GGUF
	fallback=HuggingFaceTB/SmolLM2-135M-Instruct
	if [[ ! -f $cache/$fallback/model.gguf ]] && fetch $model Qwen3-0.6B-Q8_0.gguf; then
		server=("$llama" --model "$cache/$model/Qwen3-0.6B-Q8_0.gguf")
	else
		model=$fallback
		convert $model
		# The model's own template has no place for tools.
		server=("$llama" --model "$cache/$model/model.gguf" --chat-template-file "$here/tools.jinja")
	fi
	server+=(--alias "$model" --host 127.0.0.1 --jinja --ctx-size "$context" --parallel 1)
	;;
embed)
	find_llama
	model=sentence-transformers/all-MiniLM-L6-v2
	convert $model
	server=("$llama" --model "$cache/$model/model.gguf" --alias "$model" --host 127.0.0.1
		--embeddings --ctx-size 512 --batch-size 512 --ubatch-size 512 --parallel 1)
	;;
rerank)
	model=cross-encoder/ms-marco-MiniLM-L6-v2
	fetch_weights $model
	install_python_packages
	server=("$cache/venv/bin/python" -B "$here/rerank.py" "$cache/$model")
	;;
esac

$serve || exit 0
say "serving $model at http://127.0.0.1:$port/v1"
exec "${server[@]}" --port "$port"
