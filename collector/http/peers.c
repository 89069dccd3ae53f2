#include "collector/http/peers.h"

#include "base/memory.h"
#include "base/time.h"

#include <sys/socket.h>

enum { SLOWEST_BYTES_PER_MS = 32 };

void fw_peers_init(FwPeers *peers, FwCollector *collector, size_t max_admitted) {
    *peers = (FwPeers){ .collector = collector, .max_admitted = max_admitted };
    TAILQ_INIT(&peers->all);
}

void fw_peer_allow(FwPeer *peer, int64_t seconds, size_t bytes) {
    peer->deadline_ms = fw_time_monotonic_ms() + seconds * FW_SECOND_MS + (int64_t)(bytes / SLOWEST_BYTES_PER_MS);
}

/* The socket is libmicrohttpd's to close, which it does on seeing the end of the stream. */
static void cut(FwPeers *peers, FwPeer *peer) {
    shutdown(peer->fd, SHUT_RDWR);
    peer->cut = true;
    if (!peer->admitted)
        peers->n_strangers--;
}

static void cut_oldest_stranger(FwPeers *peers) {
    for (FwPeer *peer = TAILQ_FIRST(&peers->all); peer; peer = TAILQ_NEXT(peer, link)) {
        if (!peer->admitted && !peer->cut && peer->deadline_ms) {
            cut(peers, peer);
            return;
        }
    }
}

FwPeer *fw_peers_add(FwPeers *peers, int fd, void *tls_session) {
    if (peers->n_admitted + peers->n_strangers >= peers->max_admitted + FW_MAX_STRANGERS)
        cut_oldest_stranger(peers);

    FwPeer *peer = FW_NEW(FwPeer, 1);
    *peer = (FwPeer){ .fd = fd, .config = fw_collector_config(peers->collector), .tls_session = tls_session };
    fw_peer_allow(peer, peer->config->settings.limits.request_sec, 0);
    TAILQ_INSERT_TAIL(&peers->all, peer, link);
    peers->n_strangers++;
    fw_count(&peers->collector->counts.connections, 1);
    if (tls_session && fw_tls_attach(peer->config->tls, tls_session) < 0)
        cut(peers, peer);
    return peer;
}

void fw_peers_remove(FwPeers *peers, FwPeer *peer) {
    TAILQ_REMOVE(&peers->all, peer, link);
    if (peer->admitted)
        peers->n_admitted--;
    else if (!peer->cut)
        peers->n_strangers--;
    fw_count(&peers->collector->counts.connections, -1);
    fw_config_unref(peer->config);
    free(peer);
}

bool fw_peers_admit(FwPeers *peers, FwPeer *peer) {
    if (!peer->admitted && !peer->cut && peers->n_admitted < peers->max_admitted) {
        peer->admitted = true;
        peers->n_admitted++;
        peers->n_strangers--;
    }
    return peer->admitted;
}

void fw_peers_sweep(FwPeers *peers) {
    int64_t now_ms = fw_time_monotonic_ms();
    for (FwPeer *peer = TAILQ_FIRST(&peers->all); peer; peer = TAILQ_NEXT(peer, link)) {
        if (peer->cut || peer->deadline_ms == 0 || peer->deadline_ms > now_ms)
            continue;
        if (!peer->resting)
            fw_count(&peers->collector->counts.slow_clients, 1);
        cut(peers, peer);
    }
}
