"""A private certificate authority, made with the openssl command."""
import ssl

from support.harness import run


class Authority:
    def __init__(self, folder, name="ca"):
        self.folder, self.file, self.key = folder, folder / f"{name}.crt", folder / f"{name}.key"
        self._make(name, "basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign")

    def _make(self, name, *extensions, signer=()):
        files = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        run("openssl", "req", "-config", "/dev/null", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-days", "2", "-subj", f"/CN={name}", "-out", files[0], "-keyout", files[1], *signer,
            *(word for extension in extensions for word in ("-addext", extension)))
        return files

    def issue(self, name, purpose):
        """The files of a certificate for 127.0.0.1 and of its key. The purpose is serverAuth or clientAuth."""
        return self._make(name, "subjectAltName=IP:127.0.0.1", f"extendedKeyUsage={purpose}",
                          signer=("-CA", self.file, "-CAkey", self.key))

    def client_context(self, identity=None):
        context = ssl.create_default_context(cafile=self.file)
        if identity:
            context.load_cert_chain(*identity)
        return context
