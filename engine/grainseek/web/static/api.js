// Talking to the server. Pictures are fetched too, since an <img> cannot send a token.

let login = null;

function askForToken() {
  const dialog = document.querySelector("#login");
  login ??= new Promise((resolve) => {
    const input = dialog.querySelector("input");
    input.value = "";
    dialog.onclose = () => {
      sessionStorage.token = input.checkValidity() ? input.value : "";
      login = null;
      resolve();
    };
    dialog.showModal();
  });
  return login;
}

// The bytes of a file name that is not UTF-8 arrive as lone surrogates, and go back as bytes.
const quoted = (text) =>
  Array.from(String(text), (c) =>
    /^[\udc80-\udcff]$/.test(c) ? `%${(c.charCodeAt(0) & 255).toString(16)}` : encodeURIComponent(c),
  ).join("");

export async function call(path, parameters = {}, body = null) {
  const query = Object.entries(parameters)
    .flatMap(([name, values]) => [values ?? []].flat().map((value) => `${name}=${quoted(value)}`))
    .join("&");
  for (let tries = 1; ; tries++) {
    const headers = sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
    const response = await fetch(`api/${path}?${query}`, { method: body ? "POST" : "GET", body, headers });
    if (response.ok) return response;
    if (response.status === 401) await askForToken();
    else if (response.status === 503 && tries < 5) await new Promise((go) => setTimeout(go, 300 * tries));
    else throw new Error((await response.json().catch(() => ({}))).detail ?? response.statusText);
  }
}

export const json = async (...request) => (await call(...request)).json();

// Put a response into an <img>. Resolves to the box of the original that it shows.
export async function show(image, response) {
  const address = URL.createObjectURL(await response.blob());
  image.src = address;
  await image.decode().finally(() => URL.revokeObjectURL(address));
  return response.headers.get("Image-Box").split(",").map(Number);
}

// A few at a time, so that a search never waits behind a page of thumbnails.
const lanes = Array.from({ length: 4 }, () => Promise.resolve());

export function thumbnail(image, key, box, side) {
  const job = lanes.shift().then(async () =>
    image.isConnected ? show(image, await call("thumbnail", { key, side, box: box?.join() })) : null,
  );
  lanes.push(job.catch(() => {}));
  return job;
}
