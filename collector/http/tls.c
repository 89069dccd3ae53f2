#include "collector/http/tls.h"

#include "base/file.h"
#include "base/memory.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>

enum { MAX_PEM_BYTES = 4 << 20 };

struct FwTls {
    FwBuffer certificate, key;
    gnutls_certificate_credentials_t credentials;
    bool asks_clients;
};

static gnutls_datum_t datum_of(const FwBuffer *pem) {
    return (gnutls_datum_t){ .data = (unsigned char *)pem->data, .size = (unsigned)pem->size };
}

static int load_identity(FwTls *tls, const FwTlsSettings *settings, FwError *err) {
    int r = fw_file_read_text(settings->cert_file, MAX_PEM_BYTES, &tls->certificate, err);
    if (r < 0)
        return r;
    r = fw_file_read_text(settings->key_file, MAX_PEM_BYTES, &tls->key, err);
    if (r < 0)
        return r;
    gnutls_datum_t certificate = datum_of(&tls->certificate), key = datum_of(&tls->key);
    r = gnutls_certificate_set_x509_key_mem(tls->credentials, &certificate, &key, GNUTLS_X509_FMT_PEM);
    if (r < 0)
        return fw_error_set(err, -EINVAL, "%s and %s: not a PEM certificate and its unencrypted key: %s",
                            settings->cert_file, settings->key_file, gnutls_strerror(r));
    return 0;
}

static int load_client_authority(FwTls *tls, const char *path, FwError *err) {
    FW_AUTO(fw_buffer_clear) FwBuffer pem = { 0 };
    int r = fw_file_read_text(path, MAX_PEM_BYTES, &pem, err);
    if (r < 0)
        return r;
    gnutls_datum_t authority = datum_of(&pem);
    if (pem.size == 0 || gnutls_certificate_set_x509_trust_mem(tls->credentials, &authority, GNUTLS_X509_FMT_PEM) <= 0)
        return fw_error_set(err, -EINVAL, "%s: holds no PEM certificate", path);
    tls->asks_clients = true;
    return 0;
}

int fw_tls_load(const FwTlsSettings *settings, FwTls **out, FwError *err) {
    FW_AUTO(fw_tls_freep) FwTls *tls = FW_NEW(FwTls, 1);
    if (gnutls_certificate_allocate_credentials(&tls->credentials) < 0)
        fw_out_of_memory();
    int r = load_identity(tls, settings, err);
    if (r >= 0 && settings->client_ca_file)
        r = load_client_authority(tls, settings->client_ca_file, err);
    if (r < 0)
        return r;
    *out = FW_TAKE(tls);
    return 0;
}

void fw_tls_free(FwTls *tls) {
    if (!tls)
        return;
    gnutls_certificate_free_credentials(tls->credentials);
    fw_buffer_clear(&tls->certificate);
    fw_buffer_clear(&tls->key);
    free(tls);
}

const char *fw_tls_certificate(const FwTls *tls) {
    return fw_buffer_text(&tls->certificate);
}

const char *fw_tls_key(const FwTls *tls) {
    return fw_buffer_text(&tls->key);
}

int fw_tls_attach(const FwTls *tls, void *session) {
    /* Asked for, not required: a client without one gets a refusal that it can read. */
    gnutls_certificate_server_set_request(session, tls->asks_clients ? GNUTLS_CERT_REQUEST : GNUTLS_CERT_IGNORE);
    return gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls->credentials) < 0 ? -EIO : 0;
}

bool fw_tls_is_certified(const FwTls *tls, void *session) {
    static char purpose[] = GNUTLS_KP_TLS_WWW_CLIENT;
    gnutls_typed_vdata_st wanted = { .type = GNUTLS_DT_KEY_PURPOSE_OID, .data = (unsigned char *)purpose };
    unsigned problems = 1;
    return tls->asks_clients && gnutls_certificate_verify_peers(session, &wanted, 1, &problems) == 0 && problems == 0;
}
